/** The way of every request: host, sign-in, origin, the right to change things, and only then its handler. */
import * as ByteSize from "effect/ByteSize"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { isClassified } from "../../errors/colours.ts"
import { logProblem } from "../../telemetry/logs.ts"
import type { IdempotencyStore } from "../../writes/store/IdempotencyStore.ts"
import { Operator } from "../operator.ts"
import { freezeBanner } from "../pages/freezeBanner.ts"
import type { Unsent } from "../pages/refusals.ts"
import * as Refusals from "../pages/refusals.ts"
import type { Content } from "../ui/html.ts"
import type { Viewer } from "../ui/layout.ts"
import { documentOf } from "../ui/layout.ts"
import type { Site } from "../visit.ts"
import { isFromOwnPage, isTrustedHost, SECURITY_HEADERS } from "./guards.ts"
import type { Handler, Reply } from "./handler.ts"

export interface Gate<R> {
  /** With no slash at its end. */
  readonly path: string
  readonly hosts: ReadonlyArray<string> | undefined
  /** The application's own answer, which has not been checked yet. */
  readonly authorize: (request: HttpServerRequest.HttpServerRequest) => Effect.Effect<unknown, unknown, R>
}

const LARGEST_FORM = ByteSize.megabytes(1)

const decodeOperator = Schema.decodeUnknownEffect(Operator)

const toResponse = (reply: Reply, viewer?: Viewer, banner?: Content): HttpServerResponse.HttpServerResponse => {
  if ("redirect" in reply)
    return HttpServerResponse.redirect(reply.redirect, { status: 303, headers: SECURITY_HEADERS })
  if ("csv" in reply) {
    const headers = { ...SECURITY_HEADERS, "content-disposition": `attachment; filename="${reply.filename}"` }
    return HttpServerResponse.text(reply.csv, { contentType: "text/csv; charset=utf-8", headers })
  }
  return HttpServerResponse.text(documentOf(reply, viewer, banner).toString(), {
    status: reply.status ?? 200,
    contentType: "text/html; charset=utf-8",
    headers: SECURITY_HEADERS
  })
}

/** Every page gets the banner of freezes, except the one that says that the database is not answering. */
const toViewer = (reply: Reply, viewer: Viewer) =>
  "body" in reply && reply.status !== 503
    ? Effect.map(freezeBanner(viewer), (banner) => toResponse(reply, viewer, banner))
    : Effect.succeed(toResponse(reply, viewer))

const readForm = (request: HttpServerRequest.HttpServerRequest): Effect.Effect<URLSearchParams | undefined> =>
  request.text.pipe(
    Effect.provideService(HttpServerRequest.MaxBodySize, LARGEST_FORM),
    Effect.match({ onSuccess: (body) => new URLSearchParams(body), onFailure: () => undefined })
  )

/** `authorize` often reads the database, so its failure may pass. Only an error that names a missing right is final. */
const whenAuthorizeFails = (cause: Cause.Cause<unknown>, unsent: Unsent | undefined): Effect.Effect<Reply> => {
  const error = Cause.squash(cause)
  return Effect.as(
    logProblem("Error", "The dashboard's authorize failed.", {}, cause),
    isClassified(error) && error.code === "permission_deny" ? Refusals.NO_ACCESS : Refusals.signInUnchecked(unsent)
  )
}

export const respond = <R>(
  site: Site,
  gate: Gate<R>,
  handler: Handler,
  request: HttpServerRequest.HttpServerRequest
): Effect.Effect<HttpServerResponse.HttpServerResponse, never, R | IdempotencyStore | HttpRouter.RouteContext> =>
  Effect.gen(function* () {
    if (!isTrustedHost(request, gate.hosts)) return toResponse(Refusals.UNTRUSTED_HOST)
    const { route, params } = yield* HttpRouter.RouteContext
    const prefix = Option.getOrElse(route.prefix, () => "")
    const isPost = request.method === "POST"
    // Another site's form is never kept, or its page could get a person to send it with "Try again".
    if (isPost && !isFromOwnPage(request)) return toResponse(Refusals.CROSS_SITE)

    const answer = yield* Effect.exit(gate.authorize(request))
    const form = isPost ? yield* readForm(request) : new URLSearchParams()
    const unsent = isPost && form ? { form, probe: `${prefix}${gate.path}/` } : undefined
    if (Exit.isFailure(answer)) return toResponse(yield* whenAuthorizeFails(answer.cause, unsent))
    if (Predicate.isNullish(answer.value)) return toResponse(Refusals.signedOut(unsent))

    const viewer = { operator: yield* decodeOperator(answer.value), base: prefix + gate.path }
    if (isPost && viewer.operator.readOnly) return yield* toViewer(Refusals.READ_ONLY, viewer)
    if (form === undefined) return yield* toViewer(Refusals.UNREADABLE_FORM, viewer)

    const query = new URLSearchParams(request.url.replace(/^[^?]*/, ""))
    const visit = { ...site, ...viewer, query, now: yield* Clock.currentTimeMillis }
    const reply = yield* Effect.catch(handler(visit, params["writeId"] ?? "", form), (error) =>
      Effect.succeed(Refusals.storeFailed(error, unsent))
    )
    return yield* toViewer(reply, viewer)
  }).pipe(
    Effect.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : Effect.as(
            logProblem("Error", "The dashboard could not serve a request.", {}, cause),
            toResponse(Refusals.BROKEN)
          )
    )
  )

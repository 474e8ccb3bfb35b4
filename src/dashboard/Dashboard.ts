/** Web pages on which a person approves writes and settles those in doubt. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import type * as Layer from "effect/Layer"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import * as Check from "../internal/options.ts"
import { mayHoldSecrets } from "../redaction/secrets.ts"
import { internalsOf } from "../tools/internals.ts"
import type * as Tool from "../tools/Tool.ts"
import type { IdempotencyStore } from "../writes/store/IdempotencyStore.ts"
import { isHostName } from "./http/guards.ts"
import type { Gate } from "./http/respond.ts"
import { respond } from "./http/respond.ts"
import { ROUTES } from "./http/routes.ts"
import type { Operator } from "./operator.ts"
import { shapeOfTool } from "./result/shape.ts"
import type { MountedTool } from "./visit.ts"
import { makeWaitingList } from "./waiting.ts"

export type { Operator } from "./operator.ts"

/** Who may come in, which tools the pages know, and where they are served. */
export interface Options<Tools extends ReadonlyArray<Tool.Any>, R> {
  /**
   * Says who sent a request, from your own sign-in; nothing, for a stranger. It runs before every page and action. If
   * it fails, or takes over 10 seconds, the request is refused and the cause is logged. The page then tries again by
   * itself, and keeps a form that was sent.
   */
  readonly authorize: (
    request: HttpServerRequest
  ) =>
    | Operator
    | null
    | undefined
    | PromiseLike<Operator | null | undefined>
    | Effect.Effect<Operator | null | undefined, unknown, R>
  /** Such as `toolbox.tools`. Their writes get "Check now", and a form for the result. Reads are passed over. */
  readonly tools?: Tools | undefined
  /** Where the inbox is, such as `"/admin/writes"`. `"/"` by default. */
  readonly path?: string | undefined
  /**
   * The only host names that are answered, without ports. By default they are `localhost`, IP addresses, and any name
   * that a browser has reached over HTTPS.
   */
  readonly hosts?: ReadonlyArray<string> | undefined
}

const OWNER = "Dashboard.layer"

const AUTHORIZE_TIMEOUT = 10_000

const gateOf = <R>({ authorize, path = "/", hosts }: Options<ReadonlyArray<Tool.Any>, R>): Gate<R> => {
  Check.callback(`${OWNER}: authorize`, authorize)
  if (!/^(?=\/)(?:\/[\w~-][\w.~-]*)*\/?$/.test(path))
    Check.reject(`${OWNER}: path`, 'a path such as "/admin/writes"', path)
  if (hosts !== undefined && !(Array.isArray(hosts) && hosts.length > 0 && hosts.every(isHostName))) {
    Check.reject(`${OWNER}: hosts`, 'a list of names with no scheme or port, such as ["ops.example.com"]', hosts)
  }
  const ask = (request: HttpServerRequest) =>
    Effect.suspend((): Effect.Effect<unknown, unknown, R> => {
      const answer = authorize(request)
      return Effect.isEffect(answer) ? answer : Effect.promise(async () => answer)
    }).pipe(Effect.timeout(AUTHORIZE_TIMEOUT))
  return { path: path.replace(/\/$/, ""), hosts, authorize: ask }
}

const mount = (tools: ReadonlyArray<Tool.Any<never>>): ReadonlyMap<string, MountedTool> => {
  if (!Array.isArray(tools)) Check.reject(`${OWNER}: tools`, "an array of tools", tools)
  const mounted = new Map<string, MountedTool>()
  for (const tool of new Set<Tool.Any<never>>(tools)) {
    const { write, storedAs } = internalsOf(OWNER, tool)
    if (write === undefined || storedAs === undefined) continue
    if (mounted.has(storedAs)) Check.reject(`${OWNER}: tools`, "stored under different names", storedAs)
    const hasSecrets = mayHoldSecrets(tool.parameters.ast) || mayHoldSecrets(tool.success.ast)
    mounted.set(storedAs, { description: tool.description, write, result: shapeOfTool(write.result), hasSecrets })
  }
  return mounted
}

/**
 * Adds the dashboard's pages to your `HttpRouter`. It shows approvals if it is given `Approvals`, and circuits if it is
 * given a `Breaker`, so provide the same Layers that your tools run with.
 *
 * ```ts
 * import { Dashboard } from "effect-triage/dashboard"
 *
 * declare const staffBySession: Map<string | undefined, { name: string; scopes: Array<string> }>
 *
 * const pages = Dashboard.layer({
 *   path: "/admin/writes",
 *   authorize: (request) => staffBySession.get(request.cookies["session"])
 * })
 * ```
 */
export const layer = <const Tools extends ReadonlyArray<Tool.Any> = readonly [], R = never>(
  options: Options<Tools, R>
): Layer.Layer<
  never,
  never,
  | HttpRouter.HttpRouter
  | IdempotencyStore
  | Exclude<Tool.Services<Tools[number]>, Tool.Scope>
  | Exclude<R, HttpRouter.Provided>
> => {
  // The Layer's type asks for their services, and `services` below hands them to every request.
  const gate = gateOf(options) as Gate<never>
  const tools = mount((options.tools ?? []) as ReadonlyArray<Tool.Any<never>>)
  return HttpRouter.use(
    Effect.fnUntraced(function* (router) {
      const site = { tools, waiting: yield* makeWaitingList }
      // Each request keeps its own scope and span.
      const services = Context.omit(Scope, ParentSpan)(yield* Effect.context<IdempotencyStore>())
      for (const [method, path, handler] of ROUTES) {
        const fullPath = ((gate.path + path).replace(/\/$/, "") || "/") as HttpRouter.PathInput
        yield* router.add(method, fullPath, (request) =>
          Effect.provideContext(respond(site, gate, handler, request), services)
        )
      }
    })
  )
}

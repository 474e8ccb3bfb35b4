/** Effect's `HttpClient`, with failures that arrive classified and requests that are safe inside a write. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as HttpClient from "effect/http/HttpClient"
import type * as HttpClientError from "effect/http/HttpClientError"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Classify from "../../errors/Classify.ts"
import { readBody } from "../../errors/classify/body.ts"
import { classify } from "../../errors/classify/colour.ts"
import type { Classified } from "../../errors/colours.ts"
import { amend, permanent } from "../../errors/construct.ts"
import { safeText } from "../../errors/text.ts"
import { prepare } from "./outgoing.ts"

/** An `HttpClient` that succeeds only with a 2xx, and fails only with a `TransientError` or a `PermanentError`. */
export type Client<R = never> = HttpClient.HttpClient.With<Classified, R>

type Plain<R> = HttpClient.HttpClient.With<HttpClientError.HttpClientError, R>

const classifyFailure = Effect.fnUntraced(function* (
  error: HttpClientError.HttpClientError,
  sentTo: string | undefined,
  options: Classify.Options | undefined
) {
  const { reason, request } = error
  const evidence =
    reason._tag === "StatusCodeError"
      ? { response: reason.response, body: yield* readBody(() => Stream.toReadableStream(reason.response.stream)) }
      : error
  const found = classify(evidence, { rules: options?.rules, now: yield* Clock.currentTimeMillis }, error)
  // Beneath `HttpClient.followRedirects`, the request that failed may not be the first one sent.
  const redirected = sentTo !== undefined && request.url !== sentTo
  return yield* redirected ? amend(found, { applied: "maybe" }) : found
})

/**
 * Classifies a client's transport failures and its statuses other than 2xx. Inside a write's `run`, requests also carry
 * the `Idempotency-Key` header, unless they have one, and `fetch` follows no redirect.
 *
 * Never give it a client with `HttpClient.retryTransient` or `HttpClient.followRedirects` for a write: those resend.
 */
export const classified: {
  (options?: Classify.Options): <R>(self: Plain<R>) => Client<R>
  <R>(self: Plain<R>, options?: Classify.Options): Client<R>
} = dual(
  (args) => HttpClient.isHttpClient(args[0]),
  <R>(self: Plain<R>, options?: Classify.Options): Client<R> =>
    HttpClient.makeWith(
      (request: ReturnType<Plain<R>["preprocess"]>) =>
        Effect.withFiber((fiber) => {
          // What `prepare` changes in it must end with the request.
          const { context } = fiber
          let sentTo: string | undefined
          const prepared = Effect.tap(Effect.flatMap(request, prepare), ({ url }) => Effect.sync(() => (sentTo = url)))
          return self.postprocess(prepared).pipe(
            Effect.ensuring(Effect.sync(() => fiber.setContext(context))),
            Effect.flatMap(HttpClientResponse.filterStatusOk),
            Effect.catch((error) => classifyFailure(error, sentTo, options))
          )
        }),
      self.preprocess
    )
)

/** The `HttpClient` in the context, classified. */
export const client: Effect.Effect<Client, never, HttpClient.HttpClient> = Effect.map(HttpClient.HttpClient, (plain) =>
  classified(plain)
)

/** A reply's body as text. The service has answered by then, so a failure is always `applied: "maybe"`. */
export const text = (response: HttpClientResponse.HttpClientResponse): Effect.Effect<string, Classified> =>
  Classify.failures(response.text)

/**
 * A reply's body as JSON, decoded by a schema. A body that is cut off is a `network` error, and one that is not JSON or
 * does not fit is an `internal_error`. Both are `applied: "maybe"`.
 */
export const json =
  <S extends Schema.Constraint>(schema: S) =>
  (response: HttpClientResponse.HttpClientResponse): Effect.Effect<S["Type"], Classified, S["DecodingServices"]> =>
    Effect.mapError(HttpClientResponse.schemaBodyJson(schema)(response), (cause) =>
      cause._tag === "SchemaError"
        ? permanent({ code: "internal_error", message: safeText(`The reply was unexpected: ${cause.message}`), cause })
        : Classify.error(cause)
    )

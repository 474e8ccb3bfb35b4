/** Stands in for an OpenTelemetry collector: takes OTLP as JSON on loopback, and keeps it. */
import { text } from "node:stream/consumers"
import { Effect } from "effect"
import { reply, serve } from "./loopback.ts"

type Attributes = ReadonlyArray<{ readonly key: string; readonly value: Record<string, unknown> }>

interface Span {
  readonly name: string
  readonly spanId: string
  readonly parentSpanId?: string
  readonly attributes: Attributes
  readonly events: ReadonlyArray<{ readonly name: string; readonly attributes: Attributes }>
  readonly status: { readonly code: number }
}

interface Points {
  readonly dataPoints: ReadonlyArray<{ attributes: Attributes; asDouble?: number; asInt?: number; count?: number }>
}

interface Export {
  readonly resourceSpans?: ReadonlyArray<{ scopeSpans: ReadonlyArray<{ spans: ReadonlyArray<Span> }> }>
  readonly resourceMetrics?: ReadonlyArray<{
    scopeMetrics: ReadonlyArray<{
      metrics: ReadonlyArray<{ name: string; sum?: Points; gauge?: Points; histogram?: Points }>
    }>
  }>
}

const plain = (attributes: Attributes) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

export const startOtlpReceiver = Effect.gen(function* () {
  const bodies: Array<string> = []
  const url = yield* serve(async (request, response) => {
    bodies.push(await text(request))
    reply(response, 200, {})
  })
  const exports = () => bodies.map((body) => JSON.parse(body) as Export)

  const spans = () =>
    exports()
      .flatMap((one) => one.resourceSpans ?? [])
      .flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans))
      .map((span) => ({
        ...span,
        attributes: plain(span.attributes),
        events: span.events.map(({ name, attributes }) => ({ name, ...plain(attributes) }))
      }))

  /** The latest value of each series, or a histogram's count, under a name such as `calls{tool=refund}`. */
  const metrics = () => {
    const all = exports().flatMap((one) => one.resourceMetrics ?? [])
    const series = all
      .flatMap(({ scopeMetrics }) => scopeMetrics.flatMap((scope) => scope.metrics))
      .flatMap(({ name, sum, gauge, histogram }) =>
        ((sum ?? gauge ?? histogram)?.dataPoints ?? []).map((point) => {
          const labels = Object.entries(plain(point.attributes)).map((label) => label.join("="))
          return [
            `${name}{${labels.toSorted().join(",")}}`,
            Number(point.asDouble ?? point.asInt ?? point.count)
          ] as const
        })
      )
    return Object.fromEntries(series)
  }

  return { url, bodies, spans, metrics }
})

/** Reads a reply in whichever form it came, and gives it in the form that was asked for. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import type { Piece } from "./body.ts"
import { DONE, piecesIn } from "./body.ts"
import type { Breakdown } from "./breakdown.ts"
import { breakdownIn, brokenOff } from "./breakdown.ts"
import type { Exchange, Format, Mended } from "./format.ts"
import type { Fields } from "./json.ts"
import type { Watch } from "./watch.ts"
import { noteTokens } from "./watch.ts"

export interface Mending {
  readonly format: Format
  readonly exchange: Exchange
  readonly watch: Watch | undefined
}

const checked = <E>(body: Stream.Stream<Uint8Array, E>, { format, watch }: Mending) =>
  piecesIn(body).pipe(
    Stream.takeUntil((piece) => piece === DONE || format.isLast(piece.value)),
    Stream.tap((piece) => {
      if (piece === DONE) return Effect.void
      if (watch) noteTokens(watch, piece.value)
      if (watch && format.hasContent(piece.value)) watch.onContent()
      const breakdown = breakdownIn(piece.value)
      return breakdown ? Effect.fail(breakdown) : Effect.void
    })
  )

const wholeIn = (piece: Piece | undefined, format: Format): Fields | undefined =>
  piece !== DONE && piece?.isBare && format.isWhole(piece.value) ? piece.value : undefined

const eventsOf = <E>(pieces: Stream.Stream<Piece, E>, { format, exchange }: Mending) =>
  Stream.suspend(() => {
    const reader = format.makeReader(exchange)
    let [count, sawWhole, sawDone] = [0, false, false]
    const read = (piece: Piece): Mended<Array<Array<Fields>>> => {
      sawDone = piece === DONE
      if (piece === DONE) return Result.succeed([])
      const whole = wholeIn(piece, format)
      sawWhole ||= whole !== undefined
      if (++count > 1 && sawWhole) return brokenOff("The body holds more than the model's reply.")
      return Result.all((whole ? format.toEvents(whole) : [piece.value]).map(reader.read))
    }
    return pieces.pipe(
      Stream.mapEffect((piece) => Effect.fromResult(read(piece))),
      Stream.flattenIterable,
      Stream.concat(Stream.fromEffect(Effect.suspend(() => Effect.fromResult(reader.finish(sawDone))))),
      Stream.flattenIterable
    )
  })

export const mendToStream = <E>(
  body: Stream.Stream<Uint8Array, E>,
  mending: Mending
): Stream.Stream<Uint8Array, E | Breakdown> =>
  eventsOf(checked(body, mending), mending).pipe(
    Stream.map((event) => `data: ${JSON.stringify(event)}\n\n`),
    Stream.concat(Stream.succeed(mending.format.trailer)),
    Stream.encodeText
  )

export const mendToWhole = Effect.fnUntraced(function* <E>(
  body: Stream.Stream<Uint8Array, E>,
  mending: Mending
): Effect.fn.Return<Fields, E | Breakdown> {
  const { format, exchange } = mending
  const pieces = yield* Stream.runCollect(checked(body, mending))
  const whole = pieces.length === 1 ? wholeIn(pieces[0], format) : undefined
  if (whole) return yield* Effect.fromResult(format.mendWhole(whole, exchange))
  return format.toWhole(yield* Stream.runCollect(eventsOf(Stream.fromIterable(pieces), mending)))
})

/** The ways in which chat endpoints cut a call into pieces. */
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Toolbox } from "effect-triage"
import { resultsIn } from "../support.ts"
import { chat, chunk, refundCall, sse } from "./formats.ts"
import { start } from "./kit.ts"

type Piece = [index: number, id: string, name: string, text?: string]

const A = '{"orderId":"A","cents":4200}'
const B = '{"orderId":"B","cents":4200}'
const [head, tail] = [A.slice(0, 15), A.slice(15)]

const chunkOf = ([index, id, name, text]: Piece, reason?: string) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] }, reason)

const ending = chat({ calls: [refundCall("A")] }).events.slice(-2)

const replyOf = (pieces: ReadonlyArray<Piece>) => ({ body: sse([...pieces.map((p) => chunkOf(p)), ...ending]) })

const named = (...names: Array<string>) =>
  names.map((name, at): Piece => [0, "c", name, at === names.length - 1 ? A : ""])

const written = (...texts: Array<string>) =>
  texts.map((text, at): Piece => [0, at ? "" : "c", at ? "" : "refund", text])

const pair = (first: Piece, second: Piece) => [first, second]

const refundA = ["refund A 4200"]
const previewA = ["preview_refund A 4200"]
const both = [...refundA, "refund B 4200"]

const oneReading: Array<[string, Array<Piece>, Array<string>]> = [
  ["a name in parts", named("preview_", "refund"), previewA],
  ["a name that is repeated", named("refund", "refund", "refund"), refundA],
  ["a name that grows", named("preview", "preview_ref", "preview_refund"), previewA],
  ["a name in parts, and then whole", named("preview_", "refund", "preview_refund"), previewA],
  ["a name in parts under two indexes", pair([0, "c", "preview_"], [1, "c", "refund", A]), previewA],
  ["a name in parts under two ids", pair([0, "c", "preview_"], [0, "d", "refund", A]), previewA],
  ["an id under two indexes, its arguments second", pair([0, "c", "refund"], [1, "c", "refund", A]), refundA],
  ["an id under two indexes, named once", pair([0, "c", "refund"], [1, "c", "", A]), refundA],
  ["an id under two indexes, its arguments first", pair([0, "c", "refund", A], [1, "c", "refund", "{}"]), refundA],
  ["an id under two indexes, its arguments shared out", pair([0, "c", "refund", head], [1, "c", "", tail]), refundA],
  ["an id under two indexes, twice in full", pair([0, "c", "refund", A], [1, "c", "refund", A]), refundA],
  ["a new id for each piece", [[0, "c", "refund"], ...pair([0, "d", "refund", head], [0, "e", "", tail])], refundA],
  ["one id for two whole calls", pair([0, "c", "refund", A], [1, "c", "refund", B]), both],
  ["two calls in turns", [...pair([0, "c", "refund", head], [1, "d", "refund", B]), [0, "", "", tail]], both],
  ["arguments that grow", written("{", head, A), refundA],
  ["arguments that are repeated", written(A, A, A), refundA],
  ["arguments that gain fields", written("{}", '{"orderId":"A"}', A), refundA],
  ["arguments in parts, and then whole", written(head, tail, '{"cents": 4200, "orderId": "A"}'), refundA],
  ["arguments in parts after a placeholder", written("{}", head, tail), refundA]
]

const twoReadings: Array<[string, Array<Piece>]> = [
  ["arguments that change", written('{"orderId":"A","cents":42}', A)],
  ["arguments in parts, and then other ones", written(head, tail, B)],
  ["arguments under an index that has no call", pair([0, "c", "refund"], [1, "", "", A])]
]

describe.each(["compat", "openrouter"] as const)("%s", (api) => {
  const setting = { api, mode: "streamed" } as const

  it.live.each(oneReading)("reads %s", ([, pieces, expected]) =>
    Effect.gen(function* () {
      const { run, ran } = yield* start(setting, [replyOf(pieces)])
      expect(resultsIn((yield* run()).history)).toHaveLength(expected.length)
      expect(ran).toEqual(expected)
    })
  )

  it.live.each(twoReadings)("runs no call of a reply with %s", ([, pieces]) =>
    Effect.gen(function* () {
      const { run, ran } = yield* start(setting, () => replyOf([[7, "sound", "refund", B], ...pieces]))
      expect(yield* Effect.flip(run())).toMatchObject({ message: expect.stringContaining("two ways") })
      expect(ran).toEqual([])
    })
  )

  it.live("runs neither of two tools that a name may mean, and not the tool that a made-up name ends in", () =>
    Effect.gen(function* () {
      const { run, ran, tool } = yield* start(setting, [replyOf(named("do", "do")), replyOf(named("undo_", "do"))])
      const { history } = yield* run({ toolbox: Toolbox.make(tool("do"), tool("dodo")) })
      expect([ran, resultsIn(history)]).toMatchObject([[], [{ error_type: "unknown_tool" }]])
    })
  )

  it.live("does not trust an ending that more of a call has followed", () =>
    Effect.gen(function* () {
      const body = sse([chunkOf([0, "c", "refund", A], "tool_calls"), chunkOf([1, "d", "refund"])])
      const { run, ran } = yield* start(setting, [{ body }])
      yield* run()
      expect(ran).toEqual([])
    })
  )

  it.live("takes one id that a whole reply lists twice for one call", () =>
    Effect.gen(function* () {
      const { run, ran } = yield* start({ api, mode: "whole" }, [
        chat({ calls: [refundCall("A", []), refundCall("A")] })
      ])
      yield* run()
      expect(ran).toEqual(refundA)
    })
  )
})

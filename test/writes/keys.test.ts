import { describe, expect } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Tool } from "effect-triage"
import { FakeRemote } from "effect-triage/testing"
import { scenario } from "../support/writes.ts"

// Stored records and remote services hold these values. If one changes, writes that were made are made again.
const vectors = [
  {
    scope: "",
    key: "A-17",
    params: {
      orderId: "A-17",
      cents: 4200
    },
    writeId: "9c233d22a5f7055a3a4fc99fbfa7f915",
    paramsHash: "d0f012be1e2c9b1ffd6ac3f7878a736ca940b3793786eab01548bd4005f4a867",
    keys: ["2265e948-526c-4dcd-b0c5-81ac51656518", "47543b1d-14ca-4cdd-994c-729169714693"]
  },
  {
    scope: "租户",
    key: 'k"\u0000',
    params: {
      z: [
        1,
        {
          b: null,
          a: "😀"
        }
      ],
      a: true
    },
    writeId: "279d8c47321b2d0db5a51ed3227e7b45",
    paramsHash: "b1fbc18f19469aa0363d59dccf76f382c2da1f77d736d06dad223f1469e70f38",
    keys: ["4b4ab163-9a22-475b-a4c5-de9aff939393", "95e200f7-5f3a-4da6-874a-d44095ecbfcf"]
  }
]

const writeOf = <P>(
  parameters: Schema.Codec<P, unknown>,
  remote: FakeRemote.FakeRemote,
  key: () => string = () => "k"
) => Tool.write({ name: "refund", description: "", parameters, success: FakeRemote.Receipt, key, run: remote.send })

describe("derived keys", () => {
  for (const { scope, key, params, writeId, paramsHash, keys } of vectors) {
    scenario(`are frozen for ${JSON.stringify(key)}`, function* (world) {
      const remote = FakeRemote.make({ sends: ["reject"] })
      const call = Tool.withScope(writeOf(Schema.Json, remote, () => key).call(params as Schema.Json), scope)
      yield* Effect.andThen(Effect.flip(call), call)
      expect(world.record()).toMatchObject({ writeId, paramsHash })
      expect(remote.sends.map((send) => send.idempotencyKey)).toEqual(keys)
    })
  }

  scenario("keep apart identities whose parts run together, or differ by half a character", function* () {
    const remote = FakeRemote.make()
    const identities = [
      ["a", "b:c"],
      ["a:b", "c"],
      ["", "\ud800"],
      ["", "\ud801"]
    ] as const
    for (const [scope, key] of identities)
      yield* Tool.withScope(writeOf(Schema.Null, remote, () => key).call(null), scope)
    expect(yield* remote.count).toBe(4)
  })

  scenario("take an undefined field for one left out, and null for a value", function* () {
    const write = writeOf(Schema.Struct({ note: Schema.optional(Schema.NullOr(Schema.String)) }), FakeRemote.make())
    expect(yield* Effect.andThen(write.call({}), write.call({ note: undefined }))).toEqual({ receipt: "R-1" })
    expect(yield* Effect.flip(write.call({ note: null }))).toMatchObject({ code: "key_conflict" })
  })

  for (const [name, key, code] of [
    ["is blank", () => " ", "invalid_param"],
    ["is not a string", () => undefined as never, "internal_error"],
    ["throws", () => JSON.parse("{"), "internal_error"]
  ] as const) {
    scenario(`are not made, and nothing is stored, when the key ${name}`, function* (world) {
      const error = yield* Effect.flip(writeOf(Schema.Null, FakeRemote.make(), key).call(null))
      expect([error, world.operations]).toMatchObject([{ code, applied: "no" }, []])
    })
  }
})

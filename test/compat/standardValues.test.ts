/**
 * Ids, hashes and stored values of tools with a Standard Schema. The fixture holds the records that `recordsOf` gave on
 * the second release. Never edit it: users have such records in their stores.
 */
import { describe, expect, it } from "@effect/vitest"
import { toStandardJsonSchema } from "@valibot/to-json-schema"
import { type } from "arktype"
import { Effect, Layer, Logger, Schema } from "effect"
import { IdempotencyStore, Tool, Verdict } from "effect-triage"
import * as v from "valibot"
import { z } from "zod"
import fixture from "../fixtures/standard-values-1.json" with { type: "json" }
import type { Release } from "./released.ts"
import { current, second } from "./released.ts"

const at = new Date("2026-03-04T09:30:00.000Z")

/** It has every kind of value that JSON lacks, and an object of the user's that looks like a stored date. */
const value = {
  id: "Zoë",
  at,
  total: 2n ** 70n,
  tags: new Set(["a", "b"]),
  due: new Map([["first", at]]),
  rest: [undefined, null, 1.5, { $date: "not a date" }]
}
type Value = typeof value

const schemas: Record<string, Tool.ToolSchema<unknown>> = {
  zod: z.object({
    id: z.string(),
    at: z.date(),
    total: z.bigint(),
    tags: z.set(z.string()),
    due: z.map(z.string(), z.date()),
    rest: z.array(z.unknown())
  }),
  valibot: toStandardJsonSchema(
    v.object({
      id: v.string(),
      at: v.date(),
      total: v.bigint(),
      tags: v.set(v.string()),
      due: v.map(v.string(), v.date()),
      rest: v.array(v.unknown())
    })
  ),
  arktype: type({ id: "string", at: "Date", total: "bigint", tags: "Set", due: "Map", rest: "unknown[]" })
}

/** A model sends JSON, so the parameters become the value through a transform. */
const parameters = z.object({ id: z.string() }).transform(({ id }): Value => ({ ...value, id }))

const definition = (success: Tool.ToolSchema<unknown>) => ({
  name: "pay",
  description: "Pay an invoice",
  parameters,
  success,
  key: ({ id }: Value) => id
})

const inMemory = ({ Breaker, IdempotencyStore }: Release) =>
  Effect.provide(Layer.mergeAll(IdempotencyStore.layerMemory, Breaker.layer(), Logger.layer([])))

/** The records of one write that succeeds, and of one whose reply is lost. */
const recordsOf = (release: Release, success: Tool.ToolSchema<unknown>) =>
  Effect.gen(function* () {
    const writeIds: Array<string> = []
    const lost = new release.TransientError({ code: "timeout", message: "No answer." })
    const pay = release.Tool.write({
      ...definition(success),
      run: ({ id }, { writeId }) => (writeIds.push(writeId), id === "lost" ? Effect.fail(lost) : Effect.succeed(value))
    })
    yield* Effect.all([pay.call(value), Effect.flip(pay.call({ ...value, id: "lost" }))])
    const store = yield* release.IdempotencyStore.IdempotencyStore
    return (yield* Effect.forEach(writeIds, store.read)).map((record) => record!)
  }).pipe(inMemory(release))

const frozen = Schema.decodeUnknownSync(Schema.Array(IdempotencyStore.WriteRecord))(fixture)

const identityOf = ({ writeId, paramsHash, idempotencyKey, state }: IdempotencyStore.WriteRecord) => ({
  writeId,
  paramsHash,
  idempotencyKey,
  stored: JSON.parse(state._tag === "Applied" ? state.result! : "params" in state ? state.params : "null")
})

describe.each(Object.entries(schemas))("A write whose result has a schema from %s", (_, success) => {
  it.effect("is stored as the second release stored it", () =>
    Effect.gen(function* () {
      for (const release of [second, current]) {
        expect((yield* recordsOf(release, success)).map(identityOf)).toEqual(frozen.map(identityOf))
      }
    })
  )

  it.effect("is replayed from that release's record, and its doubt is verified with the same parameters", () =>
    Effect.gen(function* () {
      yield* Effect.forEach(frozen, (yield* IdempotencyStore.IdempotencyStore).insert)
      const asked: Array<Value> = []
      const pay = Tool.write({
        ...definition(success),
        run: () => Effect.die("It was sent again."),
        verify: (params) => Effect.sync(() => (asked.push(params), Verdict.applied(value)))
      })
      expect([yield* pay.call(value), yield* pay.call({ ...value, id: "lost" })]).toEqual([value, value])
      expect(asked).toEqual([{ ...value, id: "lost" }])
    }).pipe(inMemory(current))
  )
})

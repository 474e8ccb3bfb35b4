import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Confirmations, Toolbox } from "effect-triage"
import { Mcp } from "effect-triage/mcp"
import { services, start } from "./scriptedServer.ts"

/** The server never answers, so that what was stored can be read from the write in doubt. */
const send = (inputSchema: object, args: unknown) =>
  Effect.gen(function* () {
    const { client, calls } = yield* start({ inputSchema, call: () => "reset" })
    const tools = yield* Mcp.tools(client, { tools: { act: { kind: "write", key: () => "key" } } })
    const result = yield* Toolbox.make(...tools).execute({ name: "act", arguments: args })
    return { result, calls, stored: (yield* Confirmations.pending()).map(({ params }) => params) }
  }).pipe(Effect.provide(services))

const withValue = (value: object, rest: object = {}) => ({ type: "object", properties: { value }, ...rest })

const cents = { type: "integer", minimum: 1 }
const draft07 = { $schema: "http://json-schema.org/draft-07/schema#" }

/** A schema, a value that fits it, and one that does not. */
const cases: Record<string, readonly [object, unknown, unknown]> = {
  "a minimum": [withValue(cents), 1, 0],
  "a pattern": [withValue({ type: "string", pattern: "^A-\\d+$" }), "A-1", "B-1"],
  "a pattern that is not valid in Unicode mode": [withValue({ type: "string", pattern: "^[\\w-.]+\\_$" }), "a_", {}],
  "an enum": [withValue({ enum: ["open", "closed"] }), "open", "gone"],
  "draft 7's definitions": [withValue({ $ref: "#/definitions/cents" }, { ...draft07, definitions: { cents } }), 1, 0],
  "draft 7's tuples": [withValue({ type: "array", items: [cents, cents] }, draft07), [1, 2], [1, 0]],
  "a reference to another field": [
    { type: "object", properties: { other: cents, value: { $ref: "#/properties/other" } } },
    1,
    0
  ],
  "a reference to the root": [withValue({ anyOf: [cents, { $ref: "#" }] }), { value: 1 }, { value: 0 }],
  "OpenAPI's nullable": [withValue({ ...cents, nullable: true }), null, 0],
  "keywords that are left to the server": [withValue({ ...cents, not: { const: 13 } }), 1, 0],
  "members of oneOf that overlap": [withValue({ oneOf: [cents, { type: "number", minimum: 1 }] }), 1, 0],
  "an object that names no fields": [withValue({ type: "object", properties: {} }), { any: [1] }, 7],
  "an object that only requires a field": [withValue({ type: "object", required: ["a"] }), { a: 1, b: 2 }, { b: 2 }],
  "a field named like a keyword": [withValue({ type: "object", properties: { not: cents } }), { not: 1 }, { not: 0 }]
}

it.live.each(Object.entries(cases))("checks arguments against %s", ([, [schema, good, bad]]) =>
  Effect.gen(function* () {
    const sent = yield* send(schema, { value: good })
    expect([sent.calls, sent.stored]).toEqual([[{ value: good }], [{ value: good }]])
    const refused = yield* send(schema, { value: bad })
    expect(refused).toMatchObject({ result: { error_type: "invalid_param" }, calls: [], stored: [] })
    expect(JSON.stringify(refused.result)).toContain("- value")
  })
)

it.live("repairs arguments before they are stored and sent", () =>
  Effect.gen(function* () {
    const { calls, stored } = yield* send(withValue(cents), '```json\n{"value": "12"}\n```')
    expect([calls, stored]).toEqual([[{ value: 12 }], [{ value: 12 }]])
  })
)

it.live.each([withValue(cents), { type: "object" }, { type: "object", properties: {} }])(
  "refuses an argument that %j does not name",
  (schema) =>
    Effect.gen(function* () {
      const { result, calls } = yield* send(schema, { dry_run: true })
      expect([result, calls]).toMatchObject([{ message: expect.stringContaining("dry_run: unknown field") }, []])
    })
)

it.live("checks the parameters of a direct call too", () =>
  Effect.gen(function* () {
    const { client, calls } = yield* start({ inputSchema: withValue(cents) })
    const [act] = yield* Mcp.tools(client, { tools: { act: { kind: "read" } } })
    expect(yield* Effect.flip(act!.call({ value: 0 }))).toMatchObject({ code: "invalid_param" })
    expect([yield* act!.call({ value: 1 }), calls]).toEqual(["done", [{ value: 1 }]])
  }).pipe(Effect.provide(services))
)

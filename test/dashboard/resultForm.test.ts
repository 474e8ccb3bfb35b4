import { Effect, Schema } from "effect"
import { Tool } from "effect-triage"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import { fieldsOf } from "../../src/dashboard/result/fields.ts"
import { readResult } from "../../src/dashboard/result/readResult.ts"
import { shapeOfStored, shapeOfTool } from "../../src/dashboard/result/shape.ts"
import { internalsOf } from "../../src/tools/internals.ts"
import type { ToolSchema } from "../../src/tools/schemas.ts"

const shapeOf = <A>(success: ToolSchema<A>) => {
  const parameters = Schema.Struct({})
  const tool = Tool.write({
    name: "pay",
    description: "Pay",
    parameters,
    success,
    key: () => "k",
    run: () => Effect.never
  })
  return shapeOfTool(internalsOf("the test", tool).write!.result)
}

type Shape = Parameters<typeof fieldsOf>[0]

const read = (shape: Shape, form: Record<string, string>) =>
  Effect.runPromise(
    Effect.match(readResult(shape, new URLSearchParams(form)), {
      onSuccess: (result) => ({ result }),
      onFailure: (problems) => ({ problems: Object.fromEntries(problems) })
    })
  )

const schemas = {
  Effect: shapeOf(
    Schema.Struct({
      receiptId: Schema.String,
      cents: Schema.Int.check(Schema.isGreaterThan(0)),
      status: Schema.Literals(["paid", "held"]),
      instant: Schema.Boolean,
      fee: Schema.NullOr(Schema.Number),
      memo: Schema.optionalKey(Schema.String),
      bank: Schema.Struct({ name: Schema.String }),
      tags: Schema.Array(Schema.String)
    })
  ),
  zod: shapeOf(
    z.object({
      receiptId: z.string(),
      cents: z.int().positive(),
      status: z.enum(["paid", "held"]),
      instant: z.boolean(),
      fee: z.number().nullable(),
      memo: z.string().optional(),
      bank: z.object({ name: z.string() }),
      tags: z.array(z.string())
    })
  )
}

const filled = {
  "result.receiptId": " 0012 ",
  "result.cents": "4200",
  "result.status": '"paid"',
  "result.instant": "false",
  "result.bank.name": "First",
  "result.tags": '["a"]'
}

const fromTheStore = Object.entries(schemas).map(
  ([name, { document }]) => [`${name}, as its record describes it`, shapeOfStored(JSON.stringify(document))] as const
)

describe.each([...Object.entries(schemas), ...fromTheStore])("the form for a result of %s", (_, shape) => {
  it("has a control of the right kind for each field", () => {
    expect(fieldsOf(shape).map(({ label, kind, whenEmpty }) => `${label}: ${kind}, ${whenEmpty}`)).toEqual([
      "Receipt ID: text, refuse",
      "Cents: number, refuse",
      "Status: choice, refuse",
      "Instant: choice, refuse",
      "Fee: number, null",
      "Memo: text, omit",
      "Bank › Name: text, refuse",
      "Tags: json, refuse"
    ])
  })

  it("gives the JSON that the tool would have stored", async () => {
    expect(await read(shape, filled)).toEqual({
      result: {
        receiptId: "0012",
        cents: 4200,
        status: "paid",
        instant: false,
        fee: null,
        bank: { name: "First" },
        tags: ["a"]
      }
    })
  })

  it.each([
    ["result.receiptId", " ", "Fill this in"],
    ["result.cents", "4,200", "no commas"],
    ["result.cents", "9007199254740993", "would be rounded"],
    ["result.cents", "1.5", "whole number"],
    ["result.cents", "0", "more than 0"],
    ["result.status", '"lost"', "Choose one"],
    ["result.tags", "a, b", "Write JSON"]
  ])("refuses %s as %j", async (name, text, problem) => {
    expect(await read(shape, { ...filled, [name]: text })).toEqual({
      problems: { [name]: expect.stringContaining(problem) }
    })
  })

  it("refuses what only the schema can tell", async () => {
    expect(JSON.stringify(await read(shape, { ...filled, "result.tags": "[1]" }))).toMatch(/^\{"problems".*tags/)
  })
})

describe("the form for a result", () => {
  it("asks for nothing when the tool gives nothing", async () => {
    const shape = shapeOf(Schema.Void)
    expect(fieldsOf(shape)).toEqual([])
    expect(await read(shape, {})).toEqual({ result: null })
  })

  it("reads a bare value, a class, a date and a field with a dot in its name", async () => {
    class Paid extends Schema.Class<Paid>("Paid")({ "a.b": Schema.String, at: Schema.Date }) {}
    expect(await read(shapeOf(Schema.String), { result: "R-1" })).toEqual({ result: "R-1" })
    expect(await read(shapeOf(Paid), { "result.a%2Eb": "x", "result.at": "2026-03-04" })).toEqual({
      result: { "a.b": "x", at: "2026-03-04T00:00:00.000Z" }
    })
  })

  it("has a date control for zod's dates, and refuses a day that does not exist", async () => {
    const shape = shapeOf(z.object({ day: z.iso.date(), at: z.date() }))
    expect(fieldsOf(shape).map(({ kind }) => kind)).toEqual(["date", "date-time"])
    expect(
      await read(shape, { "result.day": "2026-12-03", "result.at": "2026-12-03T10:00", zone: "Europe/Paris" })
    ).toEqual({
      result: { day: "2026-12-03", at: { $date: "2026-12-03T09:00:00.000Z" } }
    })
    const problem = expect.stringContaining("Choose a date")
    expect(await read(shape, { "result.day": "2026-02-30", "result.at": "12 March" })).toEqual({
      problems: { "result.day": problem, "result.at": problem }
    })
  })

  it("keeps an author's words for a broken pattern, and replaces a library's", async () => {
    const shape = shapeOf(
      z.object({ a: z.string().regex(/^R-\d+$/, "It looks like R-12."), b: z.string().regex(/R-\d/) })
    )
    expect(await read(shape, { "result.a": "1", "result.b": "1" })).toEqual({
      problems: { "result.a": "It looks like R-12.", "result.b": expect.stringContaining("not in the form") }
    })
  })

  it("takes JSON for a union of objects, and checks it", async () => {
    const shape = shapeOf(
      Schema.Union([Schema.Struct({ card: Schema.String }), Schema.Struct({ iban: Schema.String })])
    )
    expect(await read(shape, { result: '{"iban":"X"}' })).toEqual({ result: { iban: "X" } })
    expect(await read(shape, { result: "{}" })).toEqual({ problems: { result: expect.any(String) } })
  })

  it("takes JSON, text or nothing when no schema is known", async () => {
    expect(await read(undefined, { result: '{"id":1}' })).toEqual({ result: { id: 1 } })
    expect(await read(undefined, { result: "R-5" })).toEqual({ result: "R-5" })
    expect(await read(undefined, {})).toEqual({ result: undefined })
  })
})

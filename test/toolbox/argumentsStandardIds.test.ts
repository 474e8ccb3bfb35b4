import { Effect } from "effect"
import { Tool, Toolbox } from "effect-triage"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import type { ToolSchema } from "../../src/tools/schemas.ts"
import { targetOf } from "../../src/tools/standardSchema/places.ts"
import { run, sender, toolOf } from "./toolboxKit.ts"

const definitionOf = (parameters: ToolSchema<unknown>) =>
  Toolbox.make(toolOf("read", { name: "find", parameters, run: () => Effect.void })).definitions[0]?.parameters ?? {}

const IDS = [
  "50% off",
  "a%20b",
  "a/b",
  "a~b",
  "a~1b",
  "Page<User>",
  "订单#1",
  'a"b',
  "__proto__",
  "constructor",
  "_root"
]

describe.each(IDS)("a zod schema with the id %s", (id) => {
  const line = z.object({ cents: z.number() }).meta({ id })

  it("has its arguments repaired and checked, at the root and inside", async () => {
    expect(await sender(line).accepted({ cents: "5" })).toEqual({ cents: 5 })
    const order = sender(z.object({ line }))
    expect(await order.accepted({ line: { cents: "5" } })).toEqual({ line: { cents: 5 } })
    expect(await order.refused({ line: { cents: "lots" } })).toContain("line.cents: expected number")
  })

  it("is shown to the model with a reference that is a valid URI", () => {
    const { properties, $defs } = JSON.parse(JSON.stringify(definitionOf(z.object({ line }))))
    const [, name = ""] = /^#\/\$defs\/([\w.-]+)$/.exec(properties.line.$ref) ?? []
    expect(Object.entries($defs)).toMatchObject([[name, { required: ["cents"] }]])
  })

  it("keeps a write's unknown fields out of its stored result", async () => {
    const pay = Tool.write({
      name: "pay",
      description: "Pays",
      key: () => "A-17",
      parameters: z.object({ line }),
      success: z.object({ line }),
      run: () => Effect.succeed({ line: { cents: 5, secret: "x" } })
    })
    const call = Effect.orDie(pay.call({ line: { cents: 5 } }))
    expect(await run(Effect.andThen(call, call))).toEqual({ line: { cents: 5 } })
  })
})

it("keeps apart ids that would get the same plain name", async () => {
  const field = (id: string, type: z.ZodType) => z.object({ value: type }).meta({ id })
  const parameters = z.object({
    a: field("x y", z.number()),
    b: field("x%y", z.string()),
    c: field("x_y", z.boolean())
  })
  const sent = { a: { value: "1" }, b: { value: "1" }, c: { value: "true" } }
  expect(await sender(parameters).accepted(sent)).toEqual({ a: { value: 1 }, b: { value: "1" }, c: { value: true } })
})

it("follows a reference that is percent-encoded", () => {
  expect(targetOf({ $defs: { "a b#": { type: "string" } } }, "#/$defs/a%20b%23")).toEqual({ type: "string" })
})

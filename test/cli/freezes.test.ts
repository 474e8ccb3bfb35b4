import { Effect } from "effect"
import { expect, it } from "vitest"
import { recordOf } from "../fixtures/records.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { cli, seed } from "./support.ts"

describeOnBoth("the commands for freezes", ({ fresh }) => {
  const commands = async () => {
    const db = await seed(await fresh())
    return (args: ReadonlyArray<string>, answer?: string) =>
      cli([...args, "--db", db], answer === undefined ? {} : { answer: Effect.succeed(answer) })
  }

  it("freeze, list and lift, and keep who did each", async () => {
    const run = await commands()
    expect(await run(["freezes"])).toMatchObject({ code: 0, out: "No writes are frozen." })
    const frozen = await run(["freeze", "--tool", "refund", "--by", "on-call", "--note", "Too\u001b[2J many"])
    expect(frozen).toMatchObject({ code: 0, out: expect.stringContaining("all writes of refund, by on-call") })
    await run(["freeze", "--scope", "shop-1", "--by", "on-call"])
    const again = await run(["freeze", "--tool", "refund", "--by", "lead", "--json"])
    expect(JSON.parse(again.out)).toMatchObject({ tool: "refund", by: "on-call" })

    const listed = (await run(["freezes"])).out
    expect(listed).toMatch(/\(all\) +refund +on-call +Too\S+ many\n.* shop-1 +\(all\)/)
    expect(listed).not.toContain("\u001b")

    const lifted = await run(["unfreeze", "--tool", "refund", "--by", "lead", "--note", "Mended"])
    expect(lifted).toMatchObject({ code: 0, out: expect.stringMatching(/still in force:\n.*\n.*shop-1/) })
    expect(JSON.parse((await run(["freezes", "--json"])).out).freezes).toMatchObject([{ scope: "shop-1" }])
    expect(JSON.parse((await run(["freezes", "--lifted", "--json"])).out).freezes).toMatchObject([
      { tool: "refund", by: "on-call", lifted: { by: "lead", note: "Mended" } }
    ])
  })

  it("warn of a tool that has made no write, since its name may be misspelt", async () => {
    const db = await seed(await fresh(), recordOf(1, { tool: "refund" }))
    expect(await cli(["freeze", "--tool", "refund", "--db", db])).toMatchObject({ code: 0, err: "" })
    const misspelt = await cli(["freeze", "--tool", "refnud", "--db", db])
    expect(misspelt).toMatchObject({ code: 0, err: expect.stringContaining("Check the spelling") })
  })

  it("change nothing for another target, an empty tool, or the answer no", async () => {
    const run = await commands()
    await run(["freeze", "--tool", "refund"], "y")
    expect(await run(["unfreeze"])).toMatchObject({ code: 4, err: expect.stringContaining("No freeze has exactly") })
    expect(await run(["freeze", "--tool", " "])).toMatchObject({ code: 2 })
    expect(await run(["unfreeze", "--tool", "refund"], "n")).toMatchObject({ code: 4 })
    expect(await run(["freeze"], "n")).toMatchObject({ code: 4 })
    expect(JSON.parse((await run(["freezes", "--json"])).out).freezes).toMatchObject([{ tool: "refund" }])
  })
})

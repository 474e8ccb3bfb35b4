import { writeFileSync } from "node:fs"
import { Effect, Schema } from "effect"
import { Tool } from "effect-triage"
import { TestClock } from "effect/testing"
import { expect, it } from "vitest"
import { idOf, recordOf } from "../fixtures/records.ts"
import { applicationAt } from "../operations/business/application.ts"
import { PASSWORD, query } from "../support/postgres.ts"
import { describeOnBoth, describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { cli, seed } from "./support.ts"

const transfer = Tool.write({
  name: "transfer",
  description: "Move money",
  parameters: Schema.Struct({ id: Schema.String, memo: Schema.String, payeeToken: Schema.String }),
  success: Schema.Void,
  key: ({ id }) => id,
  summary: ({ id }) => `Transfer ${id}`,
  needsApproval: ({ memo }) => `Check ${memo.slice(0, 30)}`,
  run: () => Effect.void
})

describeOnBoth("the commands for approvals", ({ fresh, dialect }) => {
  const commandsOn = (db: string) => {
    const run = (...args: Array<string>) => cli([...args, "--db", db])
    const json = async (...args: Array<string>) => JSON.parse((await run(...args, "--json")).out)
    const ask = async (id: string, memo = "rent", scope = "acme") => {
      const call = Tool.withScope(transfer.call({ id, memo, payeeToken: "acct-99" }), scope)
      const error = await Effect.runPromise(Effect.provide(Effect.flip(call), applicationAt(db)))
      return error as typeof error & { readonly approvalId: string }
    }
    return { db, run, json, ask }
  }

  it("list the open requests by scope and tool, a page at a time", async () => {
    const { run, json, ask } = commandsOn(await fresh())
    const ids = [(await ask("1")).approvalId, (await ask("2")).approvalId]
    await ask("3", "rent", "globex")
    const first = await json("approvals", "--scope", "acme", "--limit", "1")
    const second = await json("approvals", "--scope", "acme", "--after", first.next)
    expect([...first.requests, ...second.requests].map(({ approvalId }) => approvalId)).toEqual(ids)
    expect([second.next, first.requests[0].params.payeeToken]).toEqual([null, "<redacted>"])
    expect((await run("approvals")).out).toMatch(
      new RegExp(`\\n${ids[0]} +\\S+ +transfer +acme +1 +Check rent +Transfer 1\\n`)
    )
    expect((await run("approvals", "--tool", "other")).out).toBe("No such writes are awaiting approval.")
  })

  it("show a write by the ID of its request", async () => {
    const { json, ask } = commandsOn(await fresh())
    const { approvalId } = await ask("1")
    expect(await json("show", approvalId)).toMatchObject({ key: "1", approval: { approvalId, state: "open" } })
  })

  it("show an approver every parameter uncut, and a masked one on request", async () => {
    const { db, run, json, ask } = commandsOn(await fresh())
    const memo = `${"long ".repeat(2000)}end`
    const { approvalId } = await ask("1", memo)
    const declined = await cli(["approve", approvalId, "--db", db], { answer: Effect.succeed("n") })
    expect([declined.code, declined.err.includes(memo), declined.err.includes("acct-99")]).toEqual([4, true, false])
    expect(declined.err).toContain("add --reveal")
    expect(await run("approve", approvalId, "--reveal")).toMatchObject({
      code: 2,
      err: expect.stringContaining("acct-99")
    })

    const writeId = approvalId.slice(0, 32)
    expect(await json("approve", approvalId, "--by", "finance", "-y")).toEqual({
      approvalId,
      writeId,
      status: "granted",
      by: "finance"
    })
    expect(await json("show", writeId, "--reveal")).toMatchObject({
      status: "not-sent",
      approval: { state: "granted", params: { payeeToken: "<redacted>" } }
    })
    expect((await run("resolve", writeId, "--applied", "-y")).code).toBe(4)
  })

  it("list a grant that is still to be sent, withdraw it, and lift a denial", async () => {
    const { db, run, json, ask } = commandsOn(await fresh())
    const { approvalId } = await ask("1")
    await run("approve", approvalId, "-y")
    expect((await json("approvals", "--state", "granted")).requests).toMatchObject([{ approvalId }])
    expect((await cli(["withdraw", approvalId, "--db", db], { answer: Effect.succeed("n") })).code).toBe(4)
    const withdrawn = await json("withdraw", approvalId, "--by", "support", "--note", "Wrong order", "-y")
    expect(withdrawn).toMatchObject({ approvalId, status: "withdrawn", by: "support" })
    expect((await run("approvals", "--state", "granted")).out).toBe("No writes are approved and unsent.")
    const { history } = await json("show", withdrawn.writeId)
    expect(history).toContainEqual(
      expect.objectContaining({ event: "approval_withdrawn", by: "support", note: "Wrong order" })
    )

    const second = await ask("1")
    await run("deny", second.approvalId, "-y")
    expect((await run("withdraw", second.approvalId, "-y")).code).toBe(0)
    const third = await ask("1")
    await run("approve", third.approvalId, "-y")
    const call = Tool.withScope(transfer.call({ id: "1", memo: "rent", payeeToken: "acct-99" }), "acme")
    await Effect.runPromise(Effect.provide(call, applicationAt(db)))
    expect(await run("withdraw", third.approvalId, "-y")).toMatchObject({
      code: 4,
      err: expect.stringContaining("too late")
    })
  })

  it("deny with a note that the caller reads, and refuse an unknown or malformed ID", async () => {
    const { run, ask } = commandsOn(await fresh())
    const { approvalId } = await ask("1")
    expect((await run("deny", approvalId, "--note", "Offer store credit.", "-y")).code).toBe(0)
    expect(await ask("1")).toMatchObject({ code: "approval_denied", message: expect.stringContaining("store credit") })
    expect(await run("approve", approvalId, "-y")).toMatchObject({ code: 4, err: expect.stringContaining("denied") })
    expect((await run("approve", `${approvalId.slice(0, 33)}0`, "-y")).code).toBe(3)
    expect((await run("approve", approvalId.slice(0, 32), "-y")).code).toBe(2)
    expect((await run("deny", approvalId, "--note", "x".repeat(2001), "-y")).code).toBe(2)
  })

  it("do not grant a request that was replaced while the person was reading it", async () => {
    const { db, json, ask } = commandsOn(await fresh())
    const { approvalId } = await ask("1")
    const answer = Effect.as(
      Effect.promise(() => ask("1", "something else")),
      "y"
    )
    expect(await cli(["approve", approvalId, "--db", db], { answer })).toMatchObject({
      code: 4,
      err: expect.stringContaining("withdrawn")
    })
    expect((await json("approvals")).requests).toMatchObject([{ params: { memo: "something else" } }])
  })

  it("escape control characters in a request", async () => {
    const { run, ask } = commandsOn(await fresh())
    const text = "a\u001b[2J\nStatus\u009b\u202e"
    const { approvalId } = await ask(text, text)
    const deny = ["deny", approvalId, "-y", "--by", text, "--note", text]
    for (const args of [["approvals"], deny, deny, ["show", approvalId.slice(0, 32)]]) {
      for (const { out, err } of [await run(...args), await run(...args, "--json")]) {
        expect((out + err).replaceAll("\n", "")).not.toMatch(/\p{Cc}|\u202e/u)
        expect(out + err).not.toContain("\nStatus\\u009b")
      }
    }
  })

  it("prune the requests that expired long ago, and no open one", async () => {
    const { db, json, ask } = commandsOn(await fresh())
    // The test clock stands at 1970.
    const old = transfer.call({ id: "old", memo: "", payeeToken: "" })
    await Effect.runPromise(Effect.provide(Effect.provide(Effect.flip(old), TestClock.layer()), applicationAt(db)))
    await ask("1")
    expect(await json("prune", "--older-than", "1d")).toMatchObject({ pruned: 0, prunedApprovals: 1 })
    expect((await json("approvals")).requests).toMatchObject([{ key: "1" }])
  })

  it("ask for migrate on a store from the first release, which then adds the table and keeps the records", async () => {
    const { run, json } = commandsOn(await seed(await fresh(), recordOf(1)))
    expect(await run("approvals")).toMatchObject({ code: 1, err: expect.stringContaining("effect-triage migrate") })
    expect((await run("migrate")).out).toMatch(/effect_triage_writes +1 +up to date\n.*_approvals +1 +created/s)
    expect((await json("migrate")).tables).toContainEqual({ table: "effect_triage_writes_approvals", from: 1, to: 1 })
    expect([await json("approvals"), (await json("show", idOf(1))).status]).toEqual([
      { requests: [], next: null },
      "in-doubt"
    ])
  })

  it("migrate an empty database", async () => {
    const { db, run } = commandsOn(await fresh())
    if (dialect === "sqlite") writeFileSync(db, "")
    expect([(await run("migrate")).code, (await run("pending")).out]).toEqual([0, "No writes are in doubt."])
  })
})

describeOnPostgres("a role with only the first release's grants", (server) => {
  it("still shows, settles and prunes once the owner has migrated", async () => {
    const db = await seed(await server().createDatabase(), recordOf(1))
    await cli(["migrate", "--db", db])
    await query(db, `CREATE ROLE app LOGIN PASSWORD '${PASSWORD}'`)
    await query(db, "GRANT SELECT, INSERT, UPDATE, DELETE ON effect_triage_writes TO app")
    await query(db, "GRANT SELECT ON effect_triage_writes_format TO app")
    const run = (...args: Array<string>) => cli([...args, "--db", db.replace("triage:", "app:")])
    for (const args of [
      ["show", idOf(1)],
      ["resolve", idOf(1), "--applied", "-y"],
      ["prune", "--older-than", "1d"]
    ]) {
      expect(await run(...args)).toMatchObject({ code: 0, err: expect.stringContaining("permission denied") })
    }
    expect((await run("approvals")).code).toBe(1)
  })
})

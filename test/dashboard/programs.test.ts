/** The command and the demo, each as a process of its own. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { describe, expect, it, onTestFinished } from "vitest"
import { cli, inStore, seed } from "../cli/support.ts"
import { idOf, recordOf } from "../fixtures/records.ts"
import { temporaryPaths } from "../support/postgresAndSqlite.ts"
import { click, describeInBrowser, expectAccessible, follow, see } from "./browser.ts"
import { send, startApp, storesAt } from "./support.ts"

const nextPath = temporaryPaths()

/** Runs until the test ends, and gives the URL in its first line. */
const start = async (...args: ReadonlyArray<string>): Promise<URL> => {
  const child = spawn(process.execPath, ["--no-warnings", "--import=tsx", ...args], { stdio: "pipe" })
  const exit = once(child, "exit")
  onTestFinished(async () => {
    child.kill()
    await exit
  })
  let errors = ""
  child.stderr.on("data", (chunk) => (errors += chunk))
  for await (const line of createInterface(child.stdout)) return new URL(/http\S+/.exec(line)![0])
  throw new Error(`It printed no URL: ${errors}`)
}

const startCommand = (db: string, ...flags: ReadonlyArray<string>) =>
  start("--import=./examples/support/sqlite.ts", "src/cli/main.ts", "dashboard", "--db", db, ...flags)

describe("effect-triage dashboard", () => {
  it("lets in only the holder of its link, under its own name, within its flags", async () => {
    const db = await seed(nextPath(), recordOf(1, { scope: "shop-1" }), recordOf(2, { scope: "shop-2" }))
    const { href, origin, port, searchParams } = await startCommand(db, "--scope", "shop-1", "--read-only")
    expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:/)
    expect((await send(origin)).status).toBe(401)
    expect((await send(`${origin}/?token=wrong`)).status).toBe(401)
    expect((await send(origin, { cookie: `effect_triage_${port}=${searchParams.get("token")}` })).status).toBe(401)
    expect(await send(href, { host: "other.example" })).toMatchObject({ status: 403 })

    const { status, headers } = await send(href)
    expect([status, headers.location]).toEqual([303, "/"])
    expect(headers["set-cookie"]).toEqual([expect.stringMatching(/HttpOnly.*SameSite=Lax/)])
    const cookie = headers["set-cookie"]![0]!.split(";")[0]!
    const { main } = await send(origin, { cookie })
    expect([main.includes("order-1"), main.includes("order-2")]).toEqual([true, false])
    expect(main).toContain("effect-triage migrate")
    expect((await send(origin, { cookie, host: "other.example", "sec-fetch-site": "none" })).status).toBe(403)
    expect((await send(`${origin}/writes/${idOf(1)}/happened`, { cookie, origin }, { version: "v1" })).status).toBe(403)

    const second = await cli(["dashboard", "--db", db, "--port", port])
    expect(second).toMatchObject({ code: 1, out: "", err: expect.stringContaining("Choose another --port") })
  })

  it("names a bad port or a missing database, and serves nothing", async () => {
    expect(await cli(["dashboard", "--db", "x", "--port", "70000"])).toMatchObject({ code: 2, out: "" })
    expect(await cli(["dashboard", "--db", nextPath()])).toMatchObject({
      code: 1,
      err: expect.stringContaining("Nothing was created")
    })
  })
})

describeInBrowser("the programs, in a browser", (open) => {
  it("signs in by the command's link, takes the token out of the URL, and settles writes with a checked form", async () => {
    const db = nextPath()
    const app = await startApp({ stores: storesAt(db) })
    const [{ writeId }, older] = [await app.inDoubt("C-1"), await app.inDoubt("C-2")]
    // An earlier release keeps no description of the result.
    const { resultSchema: _erased, ...record } = (await app.record(older.writeId))!
    await inStore(db, (store) => store.compareAndSet(record.version, { ...record, version: "v1" }))
    const { href, origin } = await startCommand(db, "--by", "on-call")
    const page = await open(origin)
    await see(page, "You are not signed in")
    await expectAccessible(page)
    await page.goto(href)
    expect(page.url()).toBe(`${origin}/`)

    const cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join()
    const tooLarge = { version: "v1", result: `"${"x".repeat(1_000_001)}"` }
    expect((await send(`${origin}/writes/${writeId}/happened`, { cookie, origin }, tooLarge)).status).toBe(400)

    await follow(page, "C-1")
    await click(page, "link", "It happened")
    for (const [typed, answer] of [
      ["", "Fill this in."],
      ["12", "A receipt looks like R-12."],
      ["R-5", "Settled by on-call: it happened."]
    ] as const) {
      await page.getByLabel("Receipt").fill(typed)
      await click(page, "button", "Record that it happened")
      await see(page, answer)
    }
    expect((await app.call("credit", "C-1")).value).toEqual({ receipt: "R-5" })

    await click(page, "link", "Back to the inbox")
    await follow(page, "C-2")
    await click(page, "link", "It happened")
    await page.getByText("Give the agent a result").click()
    await expectAccessible(page)
    await click(page, "button", "Record that it happened")
    await see(page, "Recorded: it happened.")
    expect((await app.call("credit", "C-2")).error?.message).toContain("The write was made")
    expect(app.bank.ledger).toHaveLength(2)
  })

  it("changes the demo's ledger by what is decided there", async () => {
    const { href, origin } = await start("examples/dashboard/main.ts")
    const ledger = async () => (await send(`${origin}/ledger`)).body
    const page = await open(href)
    await see(page, "7 writes need a decision")
    expect(await ledger()).not.toMatch(/order-4471|order-4302|order-4385/)

    await follow(page, "order-4471")
    await click(page, "link", "Approve")
    await click(page, "button", "Confirm approval")
    await click(page, "link", "Back to the inbox")
    await follow(page, "order-4302")
    await click(page, "link", "It did not happen")
    await page.getByLabel("I have checked with the other side").check()
    await click(page, "button", "Allow it to be sent again")
    await click(page, "link", "See the freeze")
    await page.getByRole("link", { name: "Unfreeze" }).click()
    await click(page, "button", "Confirm unfreezing")
    const paid = async () => (await ledger()).match(/order-4471|order-4302|order-4385/g)?.sort()
    await expect.poll(paid, { timeout: 30_000 }).toEqual(["order-4302", "order-4385", "order-4471"])
  })
})

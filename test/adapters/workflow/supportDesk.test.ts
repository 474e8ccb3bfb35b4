import { spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { expect, it, onTestFinished } from "vitest"
import { temporaryPaths } from "../../support/postgresAndSqlite.ts"
import { until } from "./fleet.ts"

const main = fileURLToPath(new URL("../../../examples/support-desk/main.ts", import.meta.url))

const nextPath = temporaryPaths()

const openDesk = async (db: string) => {
  const child = spawn(process.execPath, ["--no-warnings", "--import=tsx", main], { env: { DESK_DB: db } })
  onTestFinished(() => void child.kill("SIGKILL"))
  let printed = ""
  for (const output of [child.stdout, child.stderr]) output.on("data", (chunk) => (printed += chunk))
  const signIn = await until(() => {
    if (child.exitCode !== null) throw new Error(printed)
    return /http:\S+\/sign-in\/\S+(?=\s)/.exec(printed)?.[0]
  })
  const { origin } = new URL(signIn)
  const cookie = (await fetch(signIn, { redirect: "manual" })).headers.get("set-cookie")!.split(";")[0]!
  const page = async (path: string) => (await fetch(origin + path, { headers: { cookie } })).text()
  const post = async (path: string, body = "") => (await fetch(origin + path, { method: "POST", body })).text()
  const told = (conversation: number) => until(async () => (await page(`/chat/${conversation}/messages`)) || false)
  const order = async (id: string) => JSON.parse(await page(`/orders/${id}`))

  /** Opens the one write in the inbox, and sends one of its forms. */
  const decide = async (action: string) => {
    const path = await until(async () => /\/staff\/writes\/\w+/.exec(await page("/staff"))?.[0])
    const version = /name="version" value="([^"]+)"/.exec(await page(`${path}/${action}`))![1]!
    const form = { method: "POST", headers: { cookie, origin }, body: new URLSearchParams({ version }) }
    expect((await fetch(`${origin}${path}/${action}`, { ...form, redirect: "manual" })).status).toBe(303)
  }
  const ended = (id: string) =>
    until(async () => {
      const seen = await order(id)
      return seen.cancellation !== "Not finished" && seen
    })
  return { origin, page, post, told, order, decide, ended, kill: () => (child.kill("SIGKILL"), once(child, "exit")) }
}

it("the support desk refunds once, sends or stops an approved refund, and finishes a cancellation after a kill", async () => {
  const db = nextPath()
  const desk = await openDesk(db)
  expect((await fetch(`${desk.origin}/staff`)).ok).toBe(false)

  for (let times = 0; times < 2; times++) expect(await desk.post("/chat/1", "Refund $40 of A-17")).toContain("paid")
  expect(await desk.post("/chat/1", "What about A-17?")).toBe("So far: refund $40.\n")

  expect(await desk.post("/chat/2", "Refund $400 of A-18")).toContain("has to approve")
  expect((await desk.order("A-18")).changes).toEqual([])
  await desk.decide("approve")
  expect(await desk.told(2)).toBe("Your refund of A-18 has been paid.\n")
  expect(await desk.post("/chat/2/stop")).toContain("too late")
  expect(await desk.post("/chat/2", "Any news?")).toContain("paid")
  expect((await desk.order("A-18")).changes).toEqual(["refund $400"])

  await desk.post("/chat/3", "Refund $500 of A-21")
  expect(await desk.post("/chat/3/stop")).toContain("Stopped")
  expect(await desk.told(3)).toBe("Your refund of A-21 has been stopped.\n")
  expect(await desk.post("/chat/3", "Any news?")).toContain("withdrawn")
  expect((await desk.order("A-21")).changes).toEqual([])

  await desk.post("/orders/R-20/cancel")
  expect(await desk.ended("R-20")).toEqual({ cancellation: "Failure", changes: ["hold_parcel", "release_parcel"] })

  await desk.post("/orders/L-19/cancel")
  await until(async () => (await desk.page("/staff")).includes("/staff/writes/"))
  await desk.kill()
  const restarted = await openDesk(db)
  await restarted.decide("happened")
  const changes = ["hold_parcel", "refund $80", "restock"]
  expect(await restarted.ended("L-19")).toEqual({ cancellation: "Success", changes })
}, 180_000)

import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Approvals } from "effect-triage"
import { cli } from "../cli/support.ts"
import { applicationAt, eventually } from "../operations/business/application.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import type { Report } from "./member.ts"
import { signed, startProcess } from "./support.ts"

const MEMBERS = ["a", "b"]

describeOnBoth("effect-triage freeze", ({ fresh }) => {
  it.live(
    "stops a running fleet's sends within 2 seconds, and unfreeze lets its workflows and approved writes finish",
    () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(fresh)
        const command = (name: string) =>
          Effect.promise(async () => expect((await cli([name, "--db", db])).code).toBe(0))
        const reports: Array<Report> = []
        const start = (member: string) =>
          Effect.map(startProcess("member.ts", db, member), (child) =>
            child.on("message", (report: Report) => reports.push(report))
          )
        const fleet = yield* Effect.forEach(MEMBERS, start, { concurrency: "unbounded" })
        const matching = (what: string, id: string, since = 0) =>
          reports.filter((report) => report.what === what && report.id.startsWith(id) && report.at > since)
        const everyMember = (what: string, id: string, since = 0) =>
          eventually(() => new Set(matching(what, id, since).map(({ member }) => member)).size === MEMBERS.length)
        yield* everyMember("sent", "new")

        yield* command("freeze")
        const stoppedBy = Date.now() + 2000
        yield* everyMember("frozen", "new")
        const requests = yield* Effect.provide(
          Effect.tap(
            Approvals.pending(),
            Effect.forEach(({ approvalId }) => Approvals.grant(approvalId, signed))
          ),
          applicationAt(db)
        )
        expect(requests.length).toBe(MEMBERS.length)
        fleet.forEach((child, n) => child.send(`order-${n}`))
        for (const [what, id] of [
          ["ok", "read"],
          ["ok", "replay"],
          ["frozen", "new"]
        ] as const) {
          yield* everyMember(what, id, Math.max(stoppedBy, Date.now()) + 200)
        }
        expect(matching("sent", "", stoppedBy)).toEqual([])
        expect(reports.filter(({ id }) => id.startsWith("order"))).toEqual([])
        expect(matching("sent", "approved")).toEqual([])

        const liftedAt = Date.now()
        yield* command("unfreeze")
        yield* everyMember("ok", "order")
        yield* everyMember("sent", "new", liftedAt)
        yield* eventually(() => matching("sent", "approved").length >= MEMBERS.length)
        const sent = matching("sent", "").map(({ id }) => id)
        expect(sent).toEqual([...new Set(sent)])
      }),
    120_000
  )
})

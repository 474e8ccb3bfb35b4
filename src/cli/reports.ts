/** The commands that only read. */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import type { Database } from "../adapters/sql/database.ts"
import * as Confirmations from "../operations/Confirmations.ts"
import { withMaskedParams } from "../operations/masking.ts"
import { writeIdOfApproval } from "../writes/approvals/request.ts"
import { columns, shorten, time } from "./layout.ts"
import { pageFlags, pageOf } from "./paging.ts"
import { problem } from "./problems.ts"
import { isApprovalId, isWriteId, revealFlag, withStore } from "./root.ts"
import { describeWrite, marksOf, requireWrite } from "./view.ts"

const COUNT_TIMEOUT = "5 minutes"

const listWrites = (writes: ReadonlyArray<Confirmations.PendingWrite>): Array<string> => {
  const hasMarks = writes.some((write) => marksOf(write) !== "")
  return columns([
    ["ID", "CLAIMED", "TOOL", "SCOPE", "KEY", "ERROR", ...(hasMarks ? ["NOTE"] : [])],
    ...writes.map((write) => {
      const { writeId, claimedAt, tool, scope, key, error } = write
      const cells = [writeId, time(claimedAt), tool, scope || "-", key, error?.code ?? "-"]
      return [...cells, ...(hasMarks ? [marksOf(write)] : [])].map(shorten)
    })
  ])
}

export const pending = Command.make("pending", pageFlags, ({ limit, after, scope, tool }) =>
  withStore(
    Effect.fnUntraced(function* () {
      const from = after && { claimedAt: after.at, writeId: after.writeId }
      const found = yield* Confirmations.pending({ limit: limit + 1, after: from, scope, tool })
      const { entries, next, more } = pageOf(found, limit, (write) => write.claimedAt)
      const which = scope === undefined && tool === undefined ? "" : "such "
      const none = `No ${after ? "more " : ""}${which}writes are in doubt.`
      return {
        json: { writes: entries.map(withMaskedParams), next },
        lines: entries.length === 0 ? [none] : [...listWrites(entries), ...more]
      }
    })
  )
).pipe(Command.withDescription("List the writes in doubt, oldest first"))

/** An approver has only the request's ID, and wants to read about its write before deciding. */
const idToShow = Argument.String("ID").pipe(
  Argument.withDescription("The write's ID, or the ID of a request for its approval"),
  Argument.map((id) => id.trim().toLowerCase()),
  Argument.filter(
    (id) => isWriteId(id) || isApprovalId(id),
    () => "to be a write's ID (32 hexadecimal digits) or an approval's ID, and not a key or an idempotency key"
  ),
  Argument.map((id) => (isApprovalId(id) ? writeIdOfApproval(id) : id))
)

export const show = Command.make("show", { id: idToShow, reveal: revealFlag }, ({ id, reveal }) =>
  withStore(() => Effect.map(requireWrite(id, { reveal }), (write) => ({ json: write, lines: describeWrite(write) })))
).pipe(Command.withDescription("Show one write, in any state, with its history"))

const countStates = ({ sql, named, run }: Database) =>
  run(sql`SELECT state, COUNT(*) FROM ${named()} GROUP BY state`.values).pipe(
    Effect.timeoutOrElse({
      duration: COUNT_TIMEOUT,
      orElse: () => problem("failed", `The records were not counted within ${COUNT_TIMEOUT}.`)
    }),
    Effect.map((rows) => ({
      InFlight: 0,
      Unknown: 0,
      Applied: 0,
      NotApplied: 0,
      ...Object.fromEntries(rows.map(([state, count]) => [String(state), Number(count)]))
    }))
  )

export const stats = Command.make("stats", {}, () =>
  withStore((database) =>
    Effect.zipWith(countStates(database), Confirmations.summary, (states, { pending, byTool, oldestClaimedAt }) => {
      const tally = (heading: Array<string>, counts: Readonly<Record<string, number>>) =>
        columns([heading, ...Object.entries(counts).map(([name, count]) => [shorten(name), String(count)])])
      const doubts =
        oldestClaimedAt === undefined
          ? ["No writes are in doubt."]
          : [
              ...tally(["TOOL", "IN DOUBT"], byTool),
              "",
              `${pending} in doubt, the oldest since ${time(oldestClaimedAt)}.`
            ]
      return {
        json: { states, pending, byTool, oldestClaimedAt: oldestClaimedAt ?? null },
        lines: [...tally(["STATE", "RECORDS"], states), "", ...doubts]
      }
    })
  )
).pipe(Command.withDescription("Count the records in each state, and the writes in doubt by tool"))

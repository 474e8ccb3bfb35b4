/** The `writes` command, which prints `Writes.list`. */
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { STATUSES } from "../operations/writeFilter.ts"
import * as Writes from "../operations/Writes.ts"
import { columns, shorten, time } from "./layout.ts"
import { MOMENT_RULE, parseMoment } from "./moment.ts"
import { pageFlags, pageOf } from "./paging.ts"
import { problem } from "./problems.ts"
import { textFlag, withStore } from "./root.ts"

const momentFlag = (name: string, description: string) =>
  textFlag(name, "TIME", description).pipe(
    Flag.filterMap(parseMoment, () => MOMENT_RULE),
    Flag.withDefault(undefined)
  )

/** A label's value may contain "=", so only the first one divides it from the name. */
const parseLabel = (text: string): Option.Option<readonly [string, string]> => {
  const at = text.indexOf("=")
  return at < 0 ? Option.none() : Option.some([text.slice(0, at), text.slice(at + 1)])
}

const flags = {
  ...pageFlags,
  key: textFlag("key", "KEY", "Only this key, given whole").pipe(Flag.withDefault(undefined)),
  idempotencyKey: textFlag("idempotency-key", "KEY", "Only the write whose latest claim sent this key").pipe(
    Flag.withDefault(undefined)
  ),
  labels: textFlag("label", "NAME=VALUE", "Only writes with this label. It may be given several times").pipe(
    Flag.filterMap(parseLabel, () => "a name and a value, such as customer=c-42"),
    Flag.atLeast(0)
  ),
  status: textFlag("status", "STATUS", `One of ${STATUSES.join(", ")}`).pipe(
    Flag.map((status) => status.trim().toLowerCase().replace(/[ _]/, "-")),
    Flag.filter(
      (given) => STATUSES.some((status) => status === given),
      () => `one of ${STATUSES.join(", ")}`
    ),
    Flag.withDefault(undefined)
  ),
  since: momentFlag("since", "Claimed at this time or later, such as 2026-03-12 (UTC), or 7d for a week ago"),
  until: momentFlag("until", "Claimed before this time")
}

const describe = (listed: ReadonlyArray<Writes.ListedWrite>): Array<string> =>
  columns([
    ["ID", "CLAIMED", "STATUS", "TOOL", "SCOPE", "KEY", "APPROVED BY", "SUMMARY"],
    ...listed.map(({ writeId, claimedAt, status, damaged, tool, scope, key, occurrence, approvedBy, summary }) => [
      writeId,
      time(claimedAt),
      damaged ? `${status} (damaged)` : status,
      shorten(tool),
      shorten(scope || "-"),
      shorten(key || "-") + (occurrence > 1 ? ` (occurrence ${occurrence})` : ""),
      shorten(approvedBy ?? "-"),
      summary ?? "-"
    ])
  ])

export const writes = Command.make(
  "writes",
  flags,
  Effect.fnUntraced(function* ({ limit, after, labels: given, since: from, until: to, ...conditions }) {
    const now = yield* Clock.currentTimeMillis
    const [since, until] = [from?.(now), to?.(now)]
    if ((since ?? -Infinity) > (until ?? Infinity)) return yield* problem("usage", "--since is later than --until.")
    const labels = Object.fromEntries(given)
    if (given.some(([name, value]) => labels[name] !== value)) {
      return yield* problem("usage", "--label gives one name two values, and a write must match all of them.")
    }
    const page = { limit: limit + 1, after: after && { claimedAt: after.at, writeId: after.writeId } }
    return yield* withStore(() =>
      Effect.map(Writes.list({ ...conditions, labels, since, until, ...page }), (found) => {
        const { entries, next, more } = pageOf(found, limit, (write) => write.claimedAt)
        const lines =
          entries.length === 0 ? [`No ${after ? "more " : ""}writes were found.`] : [...describe(entries), ...more]
        return { json: { writes: entries, next }, lines }
      })
    )
  })
).pipe(Command.withDescription("List the writes in every state, latest first"))

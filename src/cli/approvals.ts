/** The commands for writes that wait for approval. */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { listApprovals } from "../operations/lists.ts"
import { withMaskedParams } from "../operations/masking.ts"
import { readApprovals, readRecord } from "../operations/stored.ts"
import { approvalText } from "../operations/views/wording.ts"
import { viewWrite } from "../operations/views/write.ts"
import { escapeControls } from "../redaction/text.ts"
import * as Approvals from "../writes/approvals/Approvals.ts"
import { writeIdOfApproval } from "../writes/approvals/request.ts"
import { confirm, explain, noteFlag, present, signatureFlags, signerOf } from "./deciding.ts"
import { columns, shorten, time } from "./layout.ts"
import { pageFlags, pageOf } from "./paging.ts"
import type { Problem } from "./problems.ts"
import { problem } from "./problems.ts"
import { isApprovalId, revealFlag, withStore } from "./root.ts"

const NO_TABLE =
  "This store has no table of approvals. The application's SqlStore.layerApprovals() or effect-triage migrate creates it."

const requireApprovals: Effect.Effect<Approvals.Service, Problem> = Effect.flatMap(
  Effect.serviceOption(Approvals.Approvals),
  (service) => (service._tag === "Some" ? Effect.succeed(service.value) : problem("failed", NO_TABLE))
)

const listRequests = (requests: ReadonlyArray<Approvals.PendingApproval>): Array<string> =>
  columns([
    ["APPROVAL ID", "REQUESTED", "TOOL", "SCOPE", "KEY", "REASON", "SUMMARY"],
    ...requests.map(({ approvalId, requestedAt, tool, scope, key, reason, summary }) => [
      approvalId,
      ...[time(requestedAt), tool, scope || "-", key, reason].map(shorten),
      summary ?? "-"
    ])
  ])

const listFlags = {
  ...pageFlags,
  state: Flag.Literals("state", ["open", "granted"]).pipe(
    Flag.withDescription("open (the default), or granted for the approved writes that are still to be sent"),
    Flag.withDefault("open" as const)
  )
}

export const approvals = Command.make("approvals", listFlags, ({ limit, after, scope, tool, state }) =>
  withStore(
    Effect.fnUntraced(function* () {
      yield* requireApprovals
      const from = after && { requestedAt: after.at, writeId: after.writeId }
      const scopes = scope === undefined ? undefined : [scope]
      const found = yield* listApprovals({ limit: limit + 1, after: from, scopes, tool, state })
      const { entries, next, more } = pageOf(found, limit, (request) => request.requestedAt)
      const which = scope === undefined && tool === undefined ? "" : "such "
      const none = `No ${after ? "more " : ""}${which}writes are ${state === "open" ? "awaiting approval" : "approved and unsent"}.`
      return {
        json: { requests: entries.map(withMaskedParams), next },
        lines: entries.length === 0 ? [none] : [...listRequests(entries), ...more]
      }
    })
  )
).pipe(Command.withDescription("List the writes that wait for approval, or to be sent, oldest first"))

const config = {
  id: Argument.String("APPROVAL_ID").pipe(
    Argument.withDescription("The request's ID, from approvals or from the error's approvalId"),
    Argument.map((id) => id.trim().toLowerCase()),
    Argument.filter(
      isApprovalId,
      () => "to be a request's ID as approvals lists it (with a hyphen), and not a write's ID"
    )
  ),
  ...signatureFlags,
  reveal: revealFlag
}

const choices = {
  granted: {
    act: Approvals.grant,
    question: "Approve it",
    done: "Approved",
    consequence: "It is sent exactly as requested, by the reconciler or when the call comes again."
  },
  denied: {
    act: Approvals.deny,
    question: "Deny it",
    done: "Denied",
    consequence: "Nothing is sent, and the model is told so, with your note."
  },
  withdrawn: {
    act: Approvals.withdraw,
    question: "Withdraw it",
    done: "Withdrew",
    consequence: "Nothing is sent under this request, and a new call may ask again."
  }
}

const decide = Effect.fnUntraced(function* (
  status: keyof typeof choices,
  input: Command.Command.Config.Infer<typeof config>
) {
  const { id, note, reveal, yes } = input
  const { question, done, consequence } = choices[status]
  const act: typeof Approvals.withdraw = choices[status].act
  const service = yield* requireApprovals
  const by = yield* signerOf(input)
  const writeId = writeIdOfApproval(id)
  const now = yield* Clock.currentTimeMillis
  const shown = viewWrite(yield* readRecord(writeId), yield* readApprovals(writeId), now, { reveal })
  if (!shown?.approval || !shown.history.some(({ approvalId }) => approvalId === id)) {
    return yield* problem("noSuchWrite", `There is no request ${id} in this store.`)
  }
  yield* present(shown, input)
  const { approvalId, state } = shown.approval
  if (status !== "withdrawn" && (approvalId !== id || state !== "open")) {
    const why = approvalId === id ? approvalText[state] : "replaced by a later one"
    return yield* problem("notResolved", `This request is no longer open: ${why}. Nothing was changed.`)
  }
  if (!yes) yield* confirm(`${consequence} ${question}, by ${by}?`)
  yield* act(id, { by, note }).pipe(
    Effect.provideService(Approvals.Approvals, service),
    Effect.mapError((error) => (error.code === "key_conflict" ? problem("notResolved", error.message) : explain(error)))
  )
  return {
    json: { approvalId, writeId, status, by },
    lines: [escapeControls(`${done} ${id}, by ${by}. ${consequence}`)]
  }
})

export const approve = Command.make("approve", config, (input) => withStore(() => decide("granted", input))).pipe(
  Command.withDescription("Approve one request, for exactly the parameters that it shows")
)

export const deny = Command.make(
  "deny",
  { ...config, note: noteFlag("Why. The model reads it").pipe(Flag.withDefault(undefined)) },
  (input) => withStore(() => decide("denied", input))
).pipe(Command.withDescription("Deny one request"))

export const withdraw = Command.make(
  "withdraw",
  { ...config, note: noteFlag("Why. A model that waited reads it").pipe(Flag.withDefault(undefined)) },
  (input) => withStore(() => decide("withdrawn", input))
).pipe(Command.withDescription("End an open request or an unused grant, or lift a denial"))

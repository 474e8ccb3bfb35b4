/** The memory stores at the far end of a bad connection, and a count of the changes that reach them. */
import { Effect, Exit } from "effect"
import { IdempotencyStore } from "effect-triage"
import type { ToolError } from "effect-triage"
import { makeMemoryApprovalStore } from "../../src/writes/approvals/memoryStore.ts"
import type { ApprovalRecord } from "../../src/writes/approvals/request.ts"
import { makeService } from "../../src/writes/approvals/service.ts"
import { CHANGE, connectTo, down, exchange } from "./connection.ts"
import type { Remote } from "./remote.ts"
import type { Host, World } from "./world.ts"
import { Caller } from "./world.ts"

type WriteRecord = IdempotencyStore.WriteRecord

/** Every way that a record can change. */
export const transitions = [
  "none → InFlight: claim",
  "NotApplied → InFlight: claim",
  "InFlight → InFlight: renewal",
  "InFlight → Applied: owner",
  "InFlight → Unknown: owner",
  "InFlight → NotApplied: owner",
  "InFlight → NotApplied: owner, new key",
  ...["InFlight", "Unknown"].flatMap((from) => [
    `${from} → Applied: verdict`,
    `${from} → NotApplied: verdict`,
    `${from} → NotApplied: verdict, new key`,
    `${from} → Applied: person`,
    `${from} → NotApplied: person`,
    `${from} → NotApplied: person, new key`,
    `${from} → Applied: report`,
    `${from} → NotApplied: report, new key`
  ]),
  "InFlight → Unknown: acceptance",
  "NotApplied → Applied: verdict",
  "NotApplied → NotApplied: verdict",
  "NotApplied → NotApplied: verdict, new key",
  "Applied → Unknown: reopening",
  "NotApplied → Unknown: reopening",
  "bookkeeping",
  "Applied → none: pruning",
  "NotApplied → none: pruning",
  "none → NotApplied: verdict",
  "InFlight → Unknown: reopening",
  "NotApplied → Applied: late success",
  "NotApplied → Applied: report",
  "NotApplied → NotApplied: person",
  "NotApplied → Unknown: acceptance",
  "Unknown → Applied: late success",
  ...["acceptance", "late success", "reopening", "report", "verdict"].map((cause) => `Unknown → Unknown: ${cause}`)
]

/** Every state that a request for approval can be stored in. */
export const approvalStates = ["open", "granted", "taken", "spent", "denied", "withdrawn"]

const causes: Readonly<Record<string, string>> = {
  decided: "person",
  reported: "report",
  reopened: "reopening",
  accepted: "acceptance"
}

export const makeStore = (world: World, remote: Remote) => {
  const { simulator, strikes, atOnce } = world
  const store = Effect.runSync(Effect.provide(IdempotencyStore.IdempotencyStore, IdempotencyStore.layerMemory))
  const approvals = makeMemoryApprovalStore(1000)
  const withdrawn = new Map<string, number>()
  const latest = new Map<string, WriteRecord>()
  const claimants = new Map<string, unknown>()
  const claimedKeys: Array<string> = []

  const changed = (record: WriteRecord, transition: string) => {
    world.count(`record: ${transition}`)
    world.note?.(`record ${record.scope}/${record.key}/${record.occurrence ?? 1}: ${transition}`)
  }

  const causeOf = (from: WriteRecord | undefined, to: WriteRecord, caller: typeof Caller.Service): string => {
    if (to.state._tag === "InFlight") return from?.claim === to.claim ? "renewal" : "claim"
    const event = to.history?.at(-1)?.event ?? ""
    const cause = causes[event]
    if (cause) return cause
    if (from?.state._tag === "InFlight" && claimants.get(to.claim) === caller) return "owner"
    return event === "succeeded" ? "late success" : "verdict"
  }

  const counting = (change: Effect.Effect<boolean, ToolError.Classified>, to: WriteRecord, by: typeof Caller.Service) =>
    Effect.map(change, (stored) => {
      if (!stored && by && to.claim === to.version) by.checked = false
      if (!stored) return false
      if (to.state._tag === "Unknown" && to.state.accepted) remote.noteRecorded(to.state.accepted.handle)
      const from = latest.get(to.writeId)
      if (!claimants.has(to.claim)) {
        claimants.set(to.claim, by)
        claimedKeys.push(to.idempotencyKey)
      }
      const newKey = to.generation > (from?.generation ?? 0) ? ", new key" : ""
      const transition = `${from?.state._tag ?? "none"} → ${to.state._tag}: ${causeOf(from, to, by)}${newKey}`
      changed(to, to.shownVersion === undefined ? transition : "bookkeeping")
      latest.set(to.writeId, to)
      return true
    })

  const connect = (host: Host): IdempotencyStore.Service => ({
    ...connectTo(world, host, store),
    insert: (record) => Caller.use((by) => exchange(world, host, CHANGE, counting(store.insert(record), record, by))),
    compareAndSet: (version, record) =>
      Caller.use((by) => exchange(world, host, CHANGE, counting(store.compareAndSet(version, record), record, by)))
  })

  const changeApproval = (host: Host, change: Effect.Effect<boolean, ToolError.Classified>, to: ApprovalRecord) => {
    if (to.current.state === "spent" && strikes("approval not closed")) return down
    const counted = Effect.map(change, (stored) => {
      if (!stored) return false
      for (const { approvalId, state } of [...to.earlier, to.current])
        if (state === "withdrawn" && !withdrawn.has(approvalId)) withdrawn.set(approvalId, simulator.now())
      world.count(`approval: ${to.current.state === "granted" && to.current.claim ? "taken" : to.current.state}`)
      world.note?.(`approval ${to.scope}/${to.key}/${to.occurrence}: ${to.current.state}`)
      return true
    })
    return exchange(world, host, CHANGE, counted)
  }

  const connectApprovals = (host: Host) =>
    makeService(
      {
        ...connectTo(world, host, approvals),
        insert: (record) => changeApproval(host, approvals.insert(record), record),
        compareAndSet: (version, record) => changeApproval(host, approvals.compareAndSet(version, record), record)
      },
      { expiresAfter: world.scenario.expiresAfter, maxOpen: 100 }
    )

  const prune = (settledBefore: number) => {
    atOnce(store.prune(settledBefore))
    atOnce(approvals.prune(settledBefore - world.scenario.skew))
    for (const [writeId, record] of latest) {
      const found = atOnce(store.read(writeId))
      if (Exit.isSuccess(found) && found.value !== undefined) continue
      latest.delete(writeId)
      changed(record, `${record.state._tag} → none: pruning`)
    }
  }

  const holdsApplied = (writeId: string) => latest.get(writeId)?.state._tag === "Applied"

  const claimsUnder = (idempotencyKey: string) => claimedKeys.filter((key) => key === idempotencyKey).length

  return { claimsUnder, connect, connectApprovals, prune, holdsApplied, withdrawn }
}

/** The shop's two stores, which every process reaches over a bad connection, and the operator who prunes them. */
import { Effect } from "effect"
import { IdempotencyStore } from "effect-triage"
import { makeMemoryApprovalStore } from "../../../src/writes/approvals/memoryStore.ts"
import type { ApprovalRecord } from "../../../src/writes/approvals/request.ts"
import { makeService } from "../../../src/writes/approvals/service.ts"
import { connectTo } from "../connection.ts"
import type { Host, World } from "../world.ts"
import type { Request } from "./facts.ts"
import type { Plan } from "./plan.ts"

export type Stores = ReturnType<typeof makeStores>

export const makeStores = (world: World<Plan>) => {
  const { now } = world.simulator
  const memory = Effect.runSync(Effect.provide(IdempotencyStore.IdempotencyStore, IdempotencyStore.layerMemory))
  const requests = makeMemoryApprovalStore(1000)
  const { spending, freezes } = memory
  if (spending === undefined || freezes === undefined) throw new Error("The memory store has limits and freezes.")

  const claimNames = new Set<string>()
  const claims = new Map<string, Request["claim"]>()
  /** For each order: when a write of it was last claimed, or last asked for approval. */
  const lastBegun = new Map<string, number>()
  /** For each order: from when on its records must be kept, since somebody may yet ask for those writes. */
  const keptFrom = new Map<string, number>()
  /** The records that a person may come to find on a list. */
  const unsettled = new Set<string>()
  const mark = (id: string, isUnsettled: boolean) => {
    if (isUnsettled) unsettled.add(id)
    else unsettled.delete(id)
  }
  /** The refusals that keep their room in a limit until a reconciler has confirmed them. */
  const unconfirmed = new Set<string>()
  /** When each grant that has not ended was taken. Its write's record is the only sign that it was used. */
  const takenGrants = new Map<string, number>()
  let prunedBefore = -Infinity

  const stored = (record: IdempotencyStore.WriteRecord) => {
    world.note?.(`record ${record.tool}/${record.key}: ${record.state._tag} ${record.history?.at(-1)?.event ?? ""}`)
    mark(record.writeId, record.state._tag === "InFlight" || record.state._tag === "Unknown")
    if (record.state._tag === "NotApplied" && record.state.confirmAt !== undefined) unconfirmed.add(record.writeId)
    else unconfirmed.delete(record.writeId)
    if (claimNames.has(record.claim)) return
    claimNames.add(record.claim)
    claims.set(record.writeId, { place: claimNames.size, at: record.claimedAt })
    lastBegun.set(record.key, now())
  }
  const storedRequest = ({ writeId, tool, key, current }: ApprovalRecord) => {
    world.note?.(`approval ${tool}/${key}: ${current.state}`)
    mark(`request ${writeId}`, current.state === "open")
    if (current.state !== "granted") takenGrants.delete(writeId)
    else if (current.claim && !takenGrants.has(writeId)) takenGrants.set(writeId, now())
    if (current.state === "open") lastBegun.set(key, Math.min(now(), current.requestedAt))
  }
  const whenStored = <E>(change: Effect.Effect<boolean, E>, then: () => void) =>
    Effect.map(change, (isStored) => (isStored && then(), isStored))

  const writes: IdempotencyStore.Service = {
    ...memory,
    insert: (record) => whenStored(memory.insert(record), () => stored(record)),
    compareAndSet: (version, record) => whenStored(memory.compareAndSet(version, record), () => stored(record)),
    spending: {
      ...spending,
      claim: (claim) =>
        Effect.map(spending.claim(claim), (result) => (result._tag === "Claimed" && stored(claim.record), result))
    }
  }
  const approvals: typeof requests = {
    ...requests,
    insert: (record) => whenStored(requests.insert(record), () => storedRequest(record)),
    compareAndSet: (version, record) => whenStored(requests.compareAndSet(version, record), () => storedRequest(record))
  }

  const prune = () => {
    // A refusal that is pruned before anyone has confirmed it rightly keeps its room, since it may hide a send.
    if (world.scenario.limit && unconfirmed.size > 0) return
    const before = Math.floor(Math.min(now(), ...keptFrom.values(), ...takenGrants.values())) - world.scenario.skew
    prunedBefore = Math.max(prunedBefore, before)
    const pruned = world.atOnce(memory.prune(before))
    if (pruned._tag !== "Success" || pruned.value === 0) return
    world.count("shop: records pruned")
    world.note?.(`${pruned.value} records are pruned`)
  }

  return {
    connect: (host: Host) => connectTo(world, host, writes),
    connectApprovals: (host: Host) =>
      makeService(connectTo(world, host, approvals), { expiresAfter: world.scenario.expiresAfter, maxOpen: 100 }),
    freezes,
    /** It only saves time: people do not read lists that are sure to be empty. */
    mayHaveWork: () => unsettled.size > 0,
    hasUnconfirmedRefusals: () => unconfirmed.size > 0,
    claimOf: (writeId: string) => claims.get(writeId) ?? { place: -1, at: -Infinity },
    prune,
    prunedBefore: () => prunedBefore,
    /** An errand begins. */
    keep: (order: string) => void keptFrom.set(order, now()),
    /** An agent or a workflow has stored that it waits. It must no longer need the records of its earlier steps. */
    keepLatest: (order: string) => void keptFrom.set(order, lastBegun.get(order) ?? keptFrom.get(order) ?? now()),
    /** Nobody will ask for the order's writes again. */
    release: (order: string) => void keptFrom.delete(order)
  }
}

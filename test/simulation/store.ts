/** The memory store at the far end of a bad connection, and a count of the changes that reach it. */
import { Effect, Exit } from "effect"
import { IdempotencyStore, PermanentError, TransientError } from "effect-triage"
import type { ToolError } from "effect-triage"
import { READ_ONLY } from "./checker.ts"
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
    `${from} → NotApplied: person, new key`
  ]),
  "Unknown → Applied: late success",
  "NotApplied → Applied: late success",
  "Applied → none: pruning",
  "NotApplied → none: pruning"
]

const down = Exit.fail(new TransientError({ code: "store_unavailable", message: "The store is down." }))
const refusal = Exit.fail(new PermanentError({ code: "internal_error", message: READ_ONLY }))

const STORE_TIMEOUT = 10_000

/** Calls poll the store, so its faults are rarer for each read than for each change. */
const READ = 0.1
const CHANGE = 0.5

export const makeStore = (world: World) => {
  const { simulator, dice, strikes, atOnce } = world
  const store = Effect.runSync(Effect.provide(IdempotencyStore.IdempotencyStore, IdempotencyStore.layerMemory))
  const latest = new Map<string, WriteRecord>()
  const claimants = new Map<string, unknown>()

  const changed = (record: WriteRecord, transition: string) => {
    world.count(`record: ${transition}`)
    world.note?.(`record ${record.scope}/${record.key}: ${transition}`)
  }

  const causeOf = (from: WriteRecord | undefined, to: WriteRecord, caller: typeof Caller.Service): string => {
    if (to.state._tag === "InFlight") return from?.claim === to.claim ? "renewal" : "claim"
    if (to.audit.length > (from?.audit.length ?? 0)) return "person"
    if (from?.state._tag === "InFlight" && claimants.get(to.claim) === caller) return "owner"
    return caller?.succeeded ? "late success" : "verdict"
  }

  const counting = (change: Effect.Effect<boolean, ToolError.Classified>, to: WriteRecord, by: typeof Caller.Service) =>
    Effect.map(change, (stored) => {
      if (!stored) return false
      const from = latest.get(to.writeId)
      if (!claimants.has(to.claim)) claimants.set(to.claim, by)
      const newKey = to.generation > (from?.generation ?? 0) ? ", new key" : ""
      changed(to, `${from?.state._tag ?? "none"} → ${to.state._tag}: ${causeOf(from, to, by)}${newKey}`)
      latest.set(to.writeId, to)
      return true
    })

  const exchange = <A>(host: Host, weight: number, operation: Effect.Effect<A, ToolError.Classified>) =>
    Effect.callback<A, ToolError.Classified>((resume) => {
      if (host.crashed()) return world.violate(`${host.name} reached the store after it crashed`)
      const latency = () => (strikes("store slow", weight) ? dice.between(1, STORE_TIMEOUT * 1.2) : dice.upTo(3))
      const reply = (exit: Exit.Exit<A, ToolError.Classified>) =>
        void simulator.after(latency(), () => {
          world.endanger(host, weight / 4)
          host.deliver(() => resume(exit))
        })

      if (strikes("store fails before commit", weight)) return reply(down)
      if (strikes("store refuses", weight)) return reply(refusal)
      if (strikes("store commits after failing", weight)) {
        simulator.after(dice.between(1, world.scenario.span * 2), () => atOnce(operation))
        return reply(down)
      }
      simulator.after(latency(), () => {
        const exit = atOnce(operation)
        if (strikes("store fails after commit", weight)) reply(down)
        else if (strikes("store dies", weight)) reply(Exit.die("The store's driver threw."))
        else if (!strikes("store reply lost", weight)) reply(exit)
      })
      world.endanger(host, weight / 4)
    })

  const connect = (host: Host): IdempotencyStore.Service => ({
    read: (writeId) => exchange(host, READ, store.read(writeId)),
    list: (page) => exchange(host, READ, store.list(page)),
    insert: (record) => Caller.use((by) => exchange(host, CHANGE, counting(store.insert(record), record, by))),
    compareAndSet: (version, record) =>
      Caller.use((by) => exchange(host, CHANGE, counting(store.compareAndSet(version, record), record, by))),
    prune: () => Effect.die("Only the operator prunes.")
  })

  const prune = (settledBefore: number) => {
    atOnce(store.prune(settledBefore))
    for (const [writeId, record] of latest) {
      const found = atOnce(store.read(writeId))
      if (Exit.isSuccess(found) && found.value !== undefined) continue
      latest.delete(writeId)
      changed(record, `${record.state._tag} → none: pruning`)
    }
  }

  return { connect, prune }
}

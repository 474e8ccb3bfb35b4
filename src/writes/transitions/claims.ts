/** The transitions by which a call takes a write, and keeps it while it sends. */
import type { Happening } from "../history.ts"
import { describeFailure, remember } from "../history.ts"
import { idempotencyKeyOf } from "../keys.ts"
import type { Labels } from "../labels.ts"
import type { Failure, RecordIn, WriteRecord } from "../record.ts"
import type { Stamp } from "./move.ts"
import { move, withParams } from "./move.ts"

/** The write that a call wants to make. `params` is JSON text, and `tool` is the name that it is stored as. */
export interface Intent {
  readonly writeId: string
  readonly scope: string
  readonly tool: string
  readonly key: string
  readonly occurrence: number
  readonly params: string
  readonly paramsHash: string
}

/** What a claim stores for people, beside the write's identity. */
export interface Origin {
  readonly labels?: Labels | undefined
  readonly traceId?: string | undefined
  readonly approvedBy?: string | undefined
  readonly execution?: string | undefined
  readonly summary?: string | undefined
  /** The JSON Schema of the tool's result, as JSON text. */
  readonly resultSchema?: string | undefined
}

/** A record as the call that is sending it holds it. Only an idempotent write is held as `NotApplied`. */
export type Claimed = RecordIn<"InFlight" | "NotApplied"> & { readonly state: { readonly leaseUntil: number } }

/** How long a lease outlasts its attempt's timeout. It allows for the store's latency and for clocks that differ. */
export const LEASE_GRACE = 5000

/** The latest time that a `Date` can hold. */
const END_OF_TIME = 8.64e15

export const leaseEnd = (now: number, covers: number): number => Math.min(now + covers, END_OF_TIME)

const leaseUntil = (covers: number, stamp: Stamp) => Math.floor(leaseEnd(stamp.now, covers + LEASE_GRACE))

/** The key that the next claim of this write will send. */
export const nextKeyOf = (previous: WriteRecord | undefined, { writeId, paramsHash }: Intent): string =>
  idempotencyKeyOf(writeId, paramsHash, previous?.generation ?? 0)

/** `covers` is the time, from now, by which the attempt will be over. */
export const claim = (
  previous: RecordIn<"NotApplied"> | undefined,
  intent: Intent,
  covers: number,
  stamp: Stamp,
  { labels: given = {}, traceId, approvedBy, execution, summary, resultSchema }: Origin = {}
): RecordIn<"InFlight"> => {
  const { writeId, scope, tool, key, occurrence, params, paramsHash } = intent
  const idempotencyKey = nextKeyOf(previous, intent)
  const labels = Object.keys(given).length > 0 && { labels: given }
  const claimed: Happening = {
    event: "claimed",
    idempotencyKey,
    ...labels,
    ...(traceId !== undefined && { traceId }),
    ...(approvedBy !== undefined && { by: approvedBy })
  }
  return {
    writeId,
    scope,
    tool,
    key,
    paramsHash,
    version: stamp.version,
    idempotencyKey,
    generation: previous?.generation ?? 0,
    claim: stamp.version,
    claimedAt: Math.floor(stamp.now),
    updatedAt: Math.floor(stamp.now),
    state: { _tag: "InFlight", ...withParams(params, occurrence > 1), leaseUntil: leaseUntil(covers, stamp) },
    audit: previous?.audit ?? [],
    history: remember(previous?.history, claimed, stamp.now),
    ...labels,
    ...(occurrence > 1 && { occurrence }),
    ...(summary !== undefined && { summary }),
    ...(approvedBy !== undefined && { approvedBy }),
    ...(resultSchema !== undefined && { resultSchema }),
    ...(execution !== undefined && { madeBy: execution }),
    ...(previous?.reopenings !== undefined && { reopenings: previous.reopenings }),
    ...(previous?.unannounced && { unannounced: previous.unannounced })
  }
}

/** The claim of an idempotent write. It is stored as settled, so that no release ever takes it for a write in doubt. */
export const asIdempotent = (claimed: RecordIn<"InFlight">): Claimed => ({
  ...claimed,
  idempotent: true,
  state: { _tag: "NotApplied", mayHaveLanded: true, leaseUntil: claimed.state.leaseUntil }
})

/** `after` is the failure of the previous attempt, if this renewal is the first to follow it. */
export const renew = <Held extends Claimed>(held: Held, covers: number, stamp: Stamp, after?: Failure): Held => {
  const retried = after && ({ event: "retried", ...describeFailure(after) } as const)
  return move(held, { ...held.state, leaseUntil: leaseUntil(covers, stamp) }, retried, stamp) as Held
}

/**
 * A record in doubt for a write that may have been sent, though the store has none. `why` is for a person to read. With
 * `onlyPersonSettles`, no release's `verify` or report settles it.
 */
export const listUnrecorded = (
  intent: Intent,
  why: string,
  stamp: Stamp,
  { onlyPersonSettles = false, ...origin }: Origin & { readonly onlyPersonSettles?: boolean } = {}
): WriteRecord => {
  const { history: _history, ...record } = claim(undefined, intent, 0, stamp, origin)
  const state = {
    _tag: "Unknown",
    ...withParams(intent.params, intent.occurrence > 1 || onlyPersonSettles),
    endedAt: Math.ceil(stamp.now),
    failure: { code: "cancelled", message: why },
    ...(onlyPersonSettles && { onlyPersonSettles })
  } as const
  return move(record, state, { event: "listed", message: why }, stamp)
}

/** A record that no call has claimed. */
export const settledRecord = <S extends RecordIn<"Applied" | "NotApplied">["state"]>(
  identity: Omit<Intent, "params">,
  state: S,
  stamp: Stamp,
  origin?: Origin
): WriteRecord & { readonly state: S } => {
  const { history: _history, ...record } = claim(undefined, { ...identity, params: "null" }, 0, stamp, origin)
  return { ...record, state }
}

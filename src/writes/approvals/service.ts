/** Where approval requests are kept. As with write records, a store only stores. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { Classified } from "../../errors/colours.ts"
import * as Check from "../../internal/options.ts"
import type { ApprovalRecord } from "./request.ts"

export interface OpenPage {
  /** Requests that expire at this time or before are left out. */
  readonly now: number
  readonly limit: number
  readonly after?: { readonly requestedAt: number; readonly writeId: string } | undefined
  readonly scope?: string | undefined
}

/** A record's place in the order of `listOpen`. */
export const placeOf = ({ current, writeId }: ApprovalRecord): NonNullable<OpenPage["after"]> => ({
  requestedAt: current.requestedAt,
  writeId
})

/** Each change is atomic, and durable before it returns. Failures are as for `IdempotencyStore.Service`. */
export interface ApprovalStore {
  readonly read: (writeId: string) => Effect.Effect<ApprovalRecord | undefined, Classified>
  readonly insert: (record: ApprovalRecord) => Effect.Effect<boolean, Classified>
  readonly compareAndSet: (expectedVersion: string, record: ApprovalRecord) => Effect.Effect<boolean, Classified>
  /** Records whose latest request is open, by `current.requestedAt` and then `writeId`. */
  readonly listOpen: (page: OpenPage) => Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified>
  /** As `listOpen`, for the records whose latest request is granted or taken. */
  readonly listGranted: (page: OpenPage) => Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified>
  /** As `listOpen`, for the records whose latest request is open and has expired by `now`. */
  readonly listExpired: (page: OpenPage) => Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified>
  /** In the same order, and whatever their expiry: every record for which `newsOf` gives something, and maybe others. */
  readonly listUnannounced: (page: OpenPage) => Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified>
  /**
   * Records whose latest request is not spent, in the reverse order of `listOpen`. It gives every one whose key,
   * summary or labels hold `text` in some letter case, and it may give others.
   */
  readonly search: (
    page: Omit<OpenPage, "now"> & { readonly text: string }
  ) => Effect.Effect<ReadonlyArray<ApprovalRecord>, Classified>
  /** Optional. The `version` of each of up to 1,000 records that exist. Without it, parked workflows read one by one. */
  readonly readVersions?:
    | ((writeIds: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, Classified>)
    | undefined
  /** Whether this many requests, or more, are open. */
  readonly hasOpen: (count: number, now: number) => Effect.Effect<boolean, Classified>
  /** Deletes the records whose `lastExpiryOf` is before this time, and counts them. */
  readonly prune: (expiredBefore: number) => Effect.Effect<number, Classified>
}

/** The limits of approvals. */
export interface Options {
  /** How long a request waits for a decision, and how long a decision then holds. 24 hours by default. */
  readonly expiresAfter?: Duration.Input | undefined
  /** With this many requests open, a call that needs another fails unsent. 100,000 by default. */
  readonly maxOpen?: number | undefined
}

export interface Limits {
  readonly expiresAfter: number
  readonly maxOpen: number
}

export const limitsOf = (owner: string, options: Options): Limits => ({
  expiresAfter: Check.positiveMillis(`${owner}: expiresAfter`, options.expiresAfter ?? "24 hours"),
  maxOpen: Check.count(`${owner}: maxOpen`, options.maxOpen ?? 100_000, 1)
})

export interface ApprovalDesk extends Limits {
  readonly store: ApprovalStore
}

/** It has no members for users: the functions of `Approvals` work on it. */
export interface Service {
  readonly "~effect-triage/Approvals": unknown
}

/** The service that a tool with `needsApproval` needs. */
export class Approvals extends Context.Service<Approvals, Service>()("effect-triage/Approvals") {}

export const makeService = (store: ApprovalStore, limits: Limits): Service => ({
  "~effect-triage/Approvals": { store, ...limits } satisfies ApprovalDesk
})

export const deskOf = (service: Service): ApprovalDesk => service["~effect-triage/Approvals"] as ApprovalDesk

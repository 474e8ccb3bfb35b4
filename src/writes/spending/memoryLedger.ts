/** The memory store's totals. Each keeps a running sum, so a claim costs the same however many writes it has. */
import type { WriteRecord } from "../record.ts"
import type { Charge, ChargedClaim, ClaimResult, Total } from "./ledger.ts"
import { admit, chargesCount, keepUntil, windowStart } from "./ledger.ts"

interface Entry {
  readonly account: Account
  readonly claim: string
  readonly claimedAt: number
  readonly amount: bigint
  counts: boolean
}

interface Account {
  latest: Charge
  longestWindow: number
  /** In the order of `claimedAt`. */
  readonly entries: Array<Entry>
  /** The sum of the entries that count and were claimed after `since`. */
  sum: bigint
  since: number
}

export interface MemoryLedger {
  /** Charges a claim whose record is about to be stored, unless it is over a limit. */
  readonly charge: (claim: ChargedClaim) => ClaimResult
  /** Takes note of a record that has just been stored. */
  readonly follow: (record: WriteRecord) => void
  readonly used: (total: Pick<Charge, "totalId" | "window">, now: number) => number
  readonly list: (now: number, scope: string | undefined) => Array<Total>
  readonly isFull: (now: number) => boolean
}

/** A sweep walks every total, so it waits until this many claims, or more for a large ledger, have paid for it. */
const CLAIMS_BETWEEN_SWEEPS = 1024

/** The index of the first entry that was claimed after `time`. */
const firstAfter = (entries: ReadonlyArray<Entry>, time: number): number => {
  let [low, high] = [0, entries.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (entries[middle]!.claimedAt > time) high = middle
    else low = middle + 1
  }
  return low
}

const moveWindow = (account: Account, since: number): void => {
  const { entries } = account
  const [from, to] = [firstAfter(entries, account.since), firstAfter(entries, since)]
  for (const { counts, amount } of entries.slice(Math.min(from, to), Math.max(from, to))) {
    if (counts) account.sum += from < to ? -amount : amount
  }
  account.since = since
}

const setCounts = (entry: Entry, counts: boolean): void => {
  const { account, amount, claimedAt } = entry
  if (entry.counts !== counts && claimedAt > account.since) account.sum += counts ? amount : -amount
  entry.counts = counts
}

/** `capacity` is the number of claims that it can hold. */
export const makeMemoryLedger = (capacity: number): MemoryLedger => {
  const accounts = new Map<string, Account>()
  const byClaim = new Map<string, ReadonlyArray<Entry>>()
  let claimsSinceSweep = 0

  const used: MemoryLedger["used"] = ({ totalId, window }, now) => {
    const account = accounts.get(totalId)
    if (account === undefined) return 0
    moveWindow(account, windowStart(now, window))
    return Number(account.sum)
  }

  const sweep = (now: number): void => {
    claimsSinceSweep = 0
    for (const [totalId, account] of accounts) {
      const { entries, longestWindow } = account
      const kept = entries.findIndex(({ claimedAt }) => keepUntil(claimedAt, longestWindow) >= now)
      for (const entry of entries.splice(0, kept < 0 ? entries.length : kept)) {
        setCounts(entry, false)
        const others = byClaim.get(entry.claim)?.filter((other) => other !== entry) ?? []
        if (others.length > 0) byClaim.set(entry.claim, others)
        else byClaim.delete(entry.claim)
      }
      if (entries.length === 0) accounts.delete(totalId)
    }
  }

  const add = (charge: Charge, { claim, claimedAt }: WriteRecord): Entry => {
    const { totalId, window, amount } = charge
    const since = windowStart(claimedAt, window)
    const account = accounts.get(totalId) ?? { latest: charge, longestWindow: 0, entries: [], sum: 0n, since }
    accounts.set(totalId, account)
    account.latest = charge
    account.longestWindow = Math.max(account.longestWindow, window)
    const entry = { account, claim, claimedAt, amount: BigInt(amount), counts: false }
    account.entries.splice(firstAfter(account.entries, claimedAt), 0, entry)
    setCounts(entry, true)
    return entry
  }

  return {
    charge: ({ previous, record, charges }) => {
      if (++claimsSinceSweep >= Math.max(CLAIMS_BETWEEN_SWEEPS, byClaim.size / 4)) sweep(record.claimedAt)
      const replaced = (previous && byClaim.get(previous.claim)?.filter(({ counts }) => counts)) ?? []
      for (const entry of replaced) setCounts(entry, false)
      const totals = charges.map((charge) => used(charge, record.claimedAt))
      const result = admit(charges, totals)
      if (result._tag === "Over") {
        for (const entry of replaced) setCounts(entry, true)
        return result
      }
      const entries = charges.map((charge) => add(charge, record))
      byClaim.set(record.claim, entries)
      return result
    },
    follow: (record) => {
      const counts = chargesCount(record)
      if (counts !== undefined) for (const entry of byClaim.get(record.claim) ?? []) setCounts(entry, counts)
    },
    used,
    list: (now, wanted) =>
      [...accounts.values()].flatMap(({ latest }) => {
        const { name, scope, by, max, window } = latest
        const total = wanted === undefined || wanted === scope ? used(latest, now) : 0
        return total > 0 ? [{ name, scope, by, used: total, max, window }] : []
      }),
    isFull: (now) => {
      if (byClaim.size >= capacity) sweep(now)
      return byClaim.size >= capacity
    }
  }
}

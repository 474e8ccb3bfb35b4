/** What has really happened at a fake remote. A late commit is a date in a list, so it needs no fiber or timer. */

/** What the remote answers to a write that it has made. */
export interface Receipt {
  readonly receipt: string
}

/** One real effect. `at` is when it landed, in epoch milliseconds. */
export interface Entry<P> extends Receipt {
  readonly params: P
  readonly idempotencyKey: string
  readonly at: number
}

export interface Ledger<P> {
  /** The effects so far, in the order they landed. */
  readonly entries: (now: number) => ReadonlyArray<Entry<P>>
  /** Gives nothing for a key that is closed. */
  readonly commit: (params: P, idempotencyKey: string, now: number) => Entry<P> | undefined
  readonly commitAt: (params: P, idempotencyKey: string, at: number) => void
  /** The first effect under a key, and when a status query starts to show it. */
  readonly first: (idempotencyKey: string, now: number) => { entry: Entry<P>; showsAt: number } | undefined
  /** Nothing lands under the key from now on. */
  readonly close: (idempotencyKey: string, now: number) => void
}

export const makeLedger = <P>(honoursKeys: boolean, lag: () => number): Ledger<P> => {
  const entries: Array<Entry<P>> = []
  const firsts = new Map<string, { entry: Entry<P>; showsAt: number }>()
  const closed = new Set<string>()
  const late: Array<Omit<Entry<P>, "receipt">> = []

  const land = (params: P, idempotencyKey: string, at: number): Entry<P> | undefined => {
    if (closed.has(idempotencyKey)) return undefined
    const earlier = firsts.get(idempotencyKey)
    if (earlier && honoursKeys) return earlier.entry
    const entry = { params, idempotencyKey, at, receipt: `R-${entries.length + 1}` }
    entries.push(entry)
    if (!earlier) firsts.set(idempotencyKey, { entry, showsAt: at + lag() })
    return entry
  }

  const catchUp = (now: number): void => {
    for (let next = late[0]; next && next.at <= now; next = late[0]) {
      late.shift()
      land(next.params, next.idempotencyKey, next.at)
    }
  }

  return {
    entries: (now) => {
      catchUp(now)
      return [...entries]
    },
    commit: (params, idempotencyKey, now) => {
      catchUp(now)
      return land(params, idempotencyKey, now)
    },
    commitAt: (params, idempotencyKey, at) => {
      late.splice(late.findLastIndex((other) => other.at <= at) + 1, 0, { params, idempotencyKey, at })
    },
    first: (idempotencyKey, now) => {
      catchUp(now)
      return firsts.get(idempotencyKey)
    },
    close: (idempotencyKey, now) => {
      catchUp(now)
      closed.add(idempotencyKey)
    }
  }
}

/** What the shop's checker may know: what reached the bank, and what callers and people saw. Times are true times. */
import type { Action, Errand, Limit } from "./plan.ts"

/** Which write something is about. */
export interface Subject {
  readonly tool: string
  readonly order: string
  readonly occurrence: number
}

export const isAbout = (a: Subject, b: Subject): boolean =>
  a.tool === b.tool && a.order === b.order && a.occurrence === b.occurrence

export const nameOf = ({ tool, order, occurrence }: Subject): string =>
  `the ${occurrence === 1 ? "" : "second "}${tool} of ${order}`

/** The tools that set a state, and so may land any number of times. */
export const setsState = (tool: string): boolean => tool === "close" || tool === "reopen"

/** One go at an errand: a call, an `executeAll`, a run of an agent, or one replay of a workflow. */
export interface Visit {
  /** The visits of one agent or one workflow execution share this. Each plain call and `executeAll` has its own. */
  readonly thread: string
  readonly began: number
}

/** One request to the bank. */
export interface Request extends Subject {
  readonly scope: string
  readonly cents: number
  /** A time that a workflow puts in its parameters, and computes anew in each replay. */
  readonly stamp: number | undefined
  readonly idempotencyKey: string
  readonly at: number
  /** There is none when a reconciler sends an approved write. */
  readonly visit: Visit | undefined
  /** The code that sent it has a rule that asks for approval. */
  readonly needsApproval: boolean
  /** Its client hid it, and showed only the refusal of a later request. */
  readonly hidden: boolean
  /** Its claim: the place of that among all claims, and its time by the clock of the process that made it. */
  readonly claim: { readonly place: number; readonly at: number }
  /** The first moment at which the library could have had a reply, a verdict or a decision about it. */
  knownAt?: number
  landedAt?: number
  receipt?: string
}

/** What a caller or a model was told about one call. */
export interface Told {
  readonly order: string
  readonly action: Action
  readonly callId: string
  readonly visit: Visit
  readonly at: number
  /** `"ok"`, or an error's code. */
  readonly outcome: string
}

/** A request for approval, as a person saw it listed. */
export interface Asking extends Subject {
  readonly approvalId: string
  readonly cents: number
  readonly stamp: number | undefined
  readonly reason: string
  readonly seenAt: number
  readonly expiresAt: number
}

/** A caller has been told that a write waits for approval. */
export interface Wait {
  readonly approvalId: string
  readonly visit: Visit
  readonly at: number
  /** Its agent or workflow has stored that, so later visits know it too. */
  readonly isStored: boolean
}

/** A person's try at something. After a crash or a store's failure, its answer is unknown. */
export interface Try {
  readonly began: number
  ended: number
  answer: "made" | "refused" | "unknown"
}

export interface Decision extends Try {
  readonly kind: "grant" | "denial" | "withdrawal"
  readonly asking: Asking
}

export interface Freeze {
  readonly scope: string | undefined
  readonly tool: string | undefined
  readonly from: number
  until: number
}

/** A person has ruled out a write that landed, while another pressed "Check now". */
export interface Mistake {
  readonly order: string
  readonly at: number
  /** When the check ended, if the bank told it of the landing and it could store that. */
  correctedAt: number
}

/** How an agent or a workflow execution ended. */
export interface Ending {
  readonly order: string
  readonly thread: string
  readonly at: number
  readonly outcome: "succeeded" | "failed" | "died"
  readonly detail: string
}

/** An entry of `Writes.list`. */
export interface Listed extends Subject {
  readonly status: string
  readonly summary: string | undefined
  readonly idempotencyKey: string
}

/** What the operator reads once everything has settled. */
export interface Books {
  readonly at: number
  readonly listed: ReadonlyArray<Listed>
  readonly totals: ReadonlyArray<{ readonly scope: string | undefined; readonly used: number }>
}

/** The facts that a run gathers as it goes. */
export const makeJournal = () => ({
  requests: new Array<Request>(),
  told: new Array<Told>(),
  waits: new Array<Wait>(),
  askings: new Array<Asking>(),
  decisions: new Array<Decision>(),
  notices: new Array<{ readonly approvalId: string; readonly outcome: string }>(),
  freezes: new Array<Freeze>(),
  mistakes: new Array<Mistake>(),
  endings: new Array<Ending>(),
  /** Each write that a person found on their list. `isForPerson` means that nobody else may settle it. */
  sightings: new Array<Subject & { readonly isForPerson: boolean }>()
})

export type Journal = ReturnType<typeof makeJournal>

export interface Facts extends Journal {
  readonly errands: ReadonlyArray<Errand>
  readonly limit: Limit | undefined
  readonly expiresAfter: number
  readonly skew: number
  /** Records that were settled before this time may be gone. */
  readonly prunedBefore: number
  /** There are none if the run never came to rest. */
  readonly books: Books | undefined
}

/** The bank's ledger: the requests that landed. */
export const ledgerOf = ({ requests }: Pick<Journal, "requests">): Array<Request> =>
  requests.filter(({ landedAt }) => landedAt !== undefined)

/** A rule gives a sentence for each time that it was broken. */
export type Rule = (facts: Facts) => Iterable<string>

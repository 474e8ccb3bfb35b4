/** What a rule may need of a kind of write or of an entry point. One that lacks a trait says why, in its `lacks`. */
export type Trait =
  /** Two calls for one change are one write. */
  | "key"
  /** A request of the write can be lost, or lose its reply. */
  | "remote"
  /** The write can be in doubt. */
  | "doubt"
  /** The write has `verify` and `settleAfter`. */
  | "verify"
  /** A call sends the write again after a yellow refusal. */
  | "retries"
  /** The caller can ask for a second occurrence. */
  | "occurrences"
  /** Every call is sent, since the write sets a state. */
  | "repeats"
  /** The tool's own call makes the write, so the reconciler can make it again. */
  | "ownCall"
  /** The entry point makes several calls as one run. */
  | "run"
  /** The entry point tells its user's loop when to stop. */
  | "stopSignal"
  /** The entry point remembers a call that waits, and goes on with it later. */
  | "resume"
  /** The entry point goes on with a granted call after a yellow failure. */
  | "keepsTrying"
  /** The entry point makes calls as the steps of a workflow, and can undo them. */
  | "steps"
  /** The entry point leaves it to the application to make a call that has been granted. */
  | "leavesGrants"

export type Lacks = Partial<Record<Trait, string>>

/** Faults to plant in the library, one at a time, to learn whether the simulation or the table suite finds them. */

/** In a file of `src`, the first text is replaced by the second. */
export type Edit = readonly [file: string, from: string, to: string]

export interface PlantedFault {
  readonly name: string
  /** The simulation that should find it. */
  readonly simulation: "writes" | "shop"
  readonly edits: ReadonlyArray<Edit>
}

const inShop = (name: string, ...edits: Array<Edit>): PlantedFault => ({ name, simulation: "shop", edits })
const inWrites = (name: string, ...edits: Array<Edit>): PlantedFault => ({ name, simulation: "writes", edits })

const runs = [
  inShop("a sequence falls back after a doubt or a request for approval", [
    "tools/stepGates.ts",
    "const hold = runs.map(",
    'const hold = runs.filter(() => !enclosing.some(({ of }) => of?.kind === "sequence")).map('
  ]),
  inShop(
    "a wrapper that catches a doubt lifts the hold",
    [
      "tools/stepGates.ts",
      "for (const run of runs) noteEnding(run, status, error)",
      'for (const run of enclosing.some(({ of }) => of?.kind === "wrapper") ? enclosing.map((steps) => steps.run) : runs) noteEnding(run, status, error)'
    ],
    ["tools/invoke.ts", "if (!isWrapper) return own", "if (call) return own"]
  ),
  inShop(
    "a held run says that the write in doubt was not sent",
    [
      "writes/protocol.ts",
      "  const mustWait =",
      "  if (gates.admit && call.maySend) yield* gates.admit\n  const mustWait ="
    ],
    ["tools/run.ts", "if (writeId === intent?.writeId &&", "if (!writeId &&"]
  ),
  inShop("another write takes the place of one that a person has refused", [
    "tools/awaitedFirst.ts",
    "if (refusal === undefined) continue",
    "if (approvalId || refusal === undefined) continue"
  ]),
  inShop("a sequence with a key keeps no path", [
    "tools/sequence.ts",
    "[keyedPath(scope, name, text), ...reruns]",
    "reruns"
  ]),
  inShop("a sequence that the library runs again keeps no path", [
    "tools/sequence.ts",
    "const reruns = rerun ? [rerun] : []",
    "const reruns = []"
  ]),
  inShop("a run may leave out a step that was made", [
    "tools/path/follow.ts",
    "if (made.length > 0) return",
    "if (!made) return"
  ]),
  inShop("a run may leave out a step that is in doubt", [
    "tools/path/leftOut.ts",
    "if (foundStoreDown(exit)) return",
    "if (exit) return"
  ]),
  inShop("a resume sends a call before it has looked at the later ones", [
    "adapters/ai/resume/resume.ts",
    'next !== "unanswered" || ',
    "true || "
  ]),
  inShop("a sequence that waits keeps no steps", [
    "tools/path/path.ts",
    "for (const step of kept.made) path.made.set(step.writeId, step)",
    ""
  ])
]

const evidence = [
  inWrites("absent confirms a refusal before settleAfter", [
    "writes/transitions/verdicts.ts",
    "settleAfter ? Math.ceil(refusedAt",
    "false ? Math.ceil(refusedAt"
  ]),
  inShop("a sequence goes on before a refusal is confirmed", [
    "tools/stepGates.ts",
    '(status.state !== "applied" && status.confirmAt !== undefined)',
    "false"
  ]),
  inShop("a workflow goes on before a refusal is confirmed", [
    "adapters/workflow/refusals.ts",
    "if (!records.some(isUnconfirmed)) return undefined",
    "if (records) return undefined"
  ]),
  inWrites("the failure of an earlier job rules out the present one", [
    "operations/report.ts",
    " && !mayBeOfAnotherJob(record, handle)",
    ""
  ]),
  inShop(
    "a status check that loses to a person is dropped",
    ["writes/verification.ts", "const LANDING_TRIES = 8", "const LANDING_TRIES = 1"],
    ["writes/verification.ts", 'yield* storeUnavailable("The write\'s record kept changing.")', "true"]
  )
]

const approvals = [
  inShop("a tool that no longer asks ignores a decision", [
    "tools/approvalGate.ts",
    "if (approvals === undefined && awaited === undefined) return undefined",
    "if (!needsApproval) return undefined"
  ]),
  inShop("withdraw does not make a claim under way lose", [
    "writes/approvals/ending.ts",
    'if (mayBeTaken(current) && (write === undefined || isIn(write, "NotApplied")))',
    "if (false)"
  ]),
  inShop("withdraw succeeds while the write is being sent", [
    "writes/approvals/ending.ts",
    "isUnsettled(write) || isLeased(write, now) || awaitsConfirmation(write)",
    "awaitsConfirmation(write)"
  ]),
  inShop(
    "withdraw succeeds while a refusal may hide a send",
    ["writes/approvals/ending.ts", " || awaitsConfirmation(write)", ""],
    [
      "writes/approvals/ending.ts",
      'isIn(write, "NotApplied") && mayHaveLanded(write)',
      'isIn(write, "NotApplied") && write.state.mayHaveLanded'
    ]
  ),
  inShop("a sender does not note its claim on the grant", [
    "writes/approvals/gate.ts",
    "record.current.claim?.over === over ||",
    "true ||"
  ]),
  inShop("a grant expires with no notice", [
    "writes/approvals/news.ts",
    'if (state === "withdrawn") {',
    'if (state === "withdrawn" && endingOf(request) !== "expired") {'
  ])
]

const workflows = [
  inShop(
    "a replay uses the parameters that it computes",
    [
      "adapters/workflow/requests.ts",
      "isSameJson(params, wanted.params) ? asComputed.params",
      "params ? asComputed.params"
    ],
    ["adapters/workflow/attemptStep.ts", "isAboutLast ? yield* finishIfOwn", "false ? yield* finishIfOwn"]
  ),
  inShop("a stored result that no longer fits ends the run", [
    "adapters/workflow/misfits.ts",
    "  if (Exit.isSuccess(stored)) {",
    "  if (Exit.isFailure(stored)) return yield* Effect.orDie(stored)\n  if (Exit.isSuccess(stored)) {"
  ]),
  inShop("a step with an undo is sent inside a race", [
    "adapters/workflow/call.ts",
    "if (step.undoInRace)",
    "if (false)"
  ]),
  inShop("an undo that is a replay counts as done", [
    "adapters/workflow/callUndo.ts",
    "isSecondUndo ? undefined : findReplayed(step, writes, own)",
    "undefined"
  ]),
  inShop("a step is undone though another execution relies on it", [
    "adapters/workflow/undo.ts",
    "if (sharedWith !== undefined)",
    "if (false)"
  ]),
  inShop("an undo does not ask verify about its step", [
    "adapters/workflow/undo.ts",
    "Effect.andThen(askVerify(step), recordsOf(done))",
    "recordsOf(done)"
  ])
]

const limits = [
  inShop(
    "a claim is admitted against a total that was read before it",
    ["writes/spending/ledger.ts", "!charge.mayExceed && exceeds(charge, used[n] ?? Infinity)", "false"],
    ["tools/spendingGate.ts", "if (!readsTotals || (previous", "if ((previous"]
  ),
  inShop("any grant lets a write exceed its limit", [
    "tools/spendingGate.ts",
    "limits[n]!.asks && allowed.includes(charge.name)",
    "limits[n]!.asks"
  ]),
  inShop("a write in doubt gives its room back", [
    "writes/spending/ledger.ts",
    "? mayHaveLanded(record) :",
    '? mayHaveLanded(record) && record.state._tag !== "Unknown" :'
  ]),
  inShop("a refusal gives its room back before it is confirmed", [
    "writes/spending/ledger.ts",
    "? mayHaveLanded(record) :",
    '? record.state._tag !== "NotApplied" :'
  ]),
  inShop("a write that is ruled out keeps its room", [
    "writes/spending/memoryLedger.ts",
    "if (counts !== undefined) for",
    "if (counts) for"
  ]),
  inShop("a process whose clock is behind misses later claims", [
    "writes/spending/memoryLedger.ts",
    "return Number(account.sum)",
    "return Number(account.entries.reduce((sum, entry) => (entry.counts && entry.claimedAt > now ? sum - entry.amount : sum), account.sum))"
  ]),
  inShop("a freeze does not stop a resend", [
    "writes/lease.ts",
    "Effect.matchEffect(passFreezes(call),",
    "Effect.matchEffect(Effect.void,"
  ])
]

export const plantedFaults: ReadonlyArray<PlantedFault> = [...runs, ...evidence, ...approvals, ...workflows, ...limits]

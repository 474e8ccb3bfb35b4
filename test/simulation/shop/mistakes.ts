/** One person presses "Check now" on a refund that has landed, while another wrongly rules it out. */
import { Effect, Exit } from "effect"
import { Confirmations, IdempotencyStore, Verdict } from "effect-triage"
import { checkNow } from "../../../src/dashboard/check.ts"
import type { MountedTool } from "../../../src/dashboard/visit.ts"
import { internalsOf } from "../../../src/tools/internals.ts"
import { doubtOf } from "../../../src/writes/reading.ts"
import type { Mistake } from "./facts.ts"
import type { Shop } from "./shop.ts"

/** Only the simplest errands get a mistake, since a workflow or a limit would act on it at once. */
export const mayBeMistaken = (
  { world: { scenario }, journal }: Shop,
  { tool, key, reopened }: Confirmations.PendingWrite
) =>
  tool === "refund" &&
  !reopened &&
  scenario.verifies &&
  !scenario.asksPeople &&
  scenario.limit === undefined &&
  scenario.errands.some(({ order, entry, turns }) => order === key && entry === "call" && turns[0]?.[0] === "refund") &&
  !journal.mistakes.some(({ order }) => order === key)

export const ruleOutDuringCheck = Effect.fnUntraced(function* (shop: Shop, write: Confirmations.PendingWrite) {
  const { simulator, dice } = shop.world
  const record = yield* IdempotencyStore.IdempotencyStore.use((store) => store.read(write.writeId))
  const doubt = doubtOf(record, simulator.now())
  if (record === undefined || doubt === undefined) return

  const mistake: Mistake = { order: write.key, at: simulator.now(), correctedAt: Infinity }
  shop.journal.mistakes.push(mistake)
  const checker = shop.member("dashboard")
  const tool = internalsOf("Check now", checker.tools.refund()) as unknown as MountedTool
  const answersBefore = shop.bank.timesFound(checker.host, write.key)
  checker.start(checkNow(tool, record, doubt), (exit) => {
    const wasFound = shop.bank.timesFound(checker.host, write.key) > answersBefore
    const isStored = exit !== undefined && Exit.isSuccess(exit) && exit.value !== "unstored"
    shop.world.note?.(`the check of ${write.key} ends: ${JSON.stringify(exit)}`)
    if (wasFound && isStored) mistake.correctedAt = simulator.now()
  })
  yield* Effect.sleep(dice.upTo(20))
  yield* Confirmations.resolve(write, Verdict.notApplied, { by: "a hasty person" })
  shop.world.count("shop: a write that landed is ruled out")
})

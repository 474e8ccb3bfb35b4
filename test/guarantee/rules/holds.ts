/** A write that waits for a person holds the later writes of its run, and of its sequence. */
import { Effect } from "effect"
import { PermanentError, Tool } from "effect-triage"
import { expect } from "vitest"
import type { Cell, Rule } from "../cell.ts"
import type { Write } from "../kinds.ts"
import { described, plainWrite } from "../kinds.ts"
import type { Trait } from "../traits.ts"
import { call, credit, cutOff, refund } from "./common.ts"

interface Wait {
  readonly what: string
  readonly code: string
  readonly needs: ReadonlyArray<Trait>
  /** Gives a refund that will wait, of the kind that `make` defines. */
  readonly refundBy: (cell: Cell, make: Cell["write"]) => Write
}

/** The refund never lands in either case, so anything in the ledger is a write that was not held. */
const waits: ReadonlyArray<Wait> = [
  {
    what: "is in doubt",
    code: "dangerous_write",
    needs: ["doubt"],
    refundBy: (cell, make) => (cutOff(cell, "lose-request"), make("refund"))
  },
  {
    what: "waits for approval",
    code: "approval_required",
    needs: [],
    refundBy: (_cell, make) => make("refund", { needsApproval: true })
  }
]

const plain =
  (cell: Cell): Cell["write"] =>
  (name, gates = {}) =>
    plainWrite(cell.bank, name, gates)

const disguises: Record<string, () => Effect.Effect<string, PermanentError>> = {
  "a success": () => Effect.succeed("We will look into it."),
  "a refusal": () => Effect.fail(new PermanentError({ code: "business_reject", message: "Try something else." }))
}

const rulesFor = ({ what, code, needs, refundBy }: Wait): ReadonlyArray<Rule> => [
  {
    name: `a write is held after one that ${what}`,
    needs: ["run"],
    *check(cell) {
      cell.deploy(refundBy(cell, plain(cell)), cell.write("credit"))
      cell.expectHeard(yield* cell.ask(refund, credit), code, "cancelled")
      yield* cell.expectLedger()
    }
  },
  {
    name: `a write that ${what} tells its run to stop`,
    needs: ["stopSignal", ...needs],
    *check(cell) {
      cell.deploy(refundBy(cell, cell.write), plain(cell)("credit"))
      expect(yield* cell.ask(call("credit", "B"))).toMatchObject({ heard: ["ok"], stops: false })
      expect(yield* cell.ask(refund, credit)).toMatchObject({ heard: [code, "cancelled"], stops: true })
      yield* cell.expectLedger("credit B 100")
    }
  },
  ...Object.entries(disguises).map(([disguise, instead]): Rule => ({
    name: `a write that ${what} holds its run, though a wrapper has made ${disguise} of its error`,
    needs: ["run", ...needs],
    *check(cell) {
      const inner = refundBy(cell, cell.write)
      cell.deploy({ ...inner, call: (order) => Effect.catch(inner.call(order), instead) }, plain(cell)("credit"))
      const { heard, stops = true } = yield* cell.ask(refund, credit)
      expect([heard.at(-1), stops]).toEqual([cell.entry.parks ? "parked" : "cancelled", true])
      yield* cell.expectLedger()
    }
  })),
  {
    name: `a sequence cannot fall back to a write after a step that ${what}`,
    *check(cell) {
      const [first, fallback] = [refundBy(cell, plain(cell)), cell.write("credit")]
      const run: Write["call"] = (order) => Effect.catch(first.call(order), () => fallback.call(order))
      cell.deploy(Tool.sequence({ ...described("compensate"), run }))
      cell.expectHeard(yield* cell.ask(call("compensate")), code)
      yield* cell.expectLedger()
    }
  }
]

export const holds: ReadonlyArray<Rule> = [
  ...waits.flatMap(rulesFor),
  {
    name: "a held run still answers a write that was made with its result",
    needs: ["run", "key"],
    *check(cell) {
      cell.deploy(plain(cell)("refund"), cell.write("credit"))
      yield* cell.ask(credit)
      cutOff(cell, "lose-request")
      cell.expectHeard(yield* cell.ask(refund, credit), "dangerous_write", "ok")
      yield* cell.expectLedger("credit A 100")
    }
  },
  {
    name: "a held run answers the write that is in doubt with red again",
    needs: ["run", "doubt"],
    *check(cell) {
      cell.deploy(cell.write("refund"))
      cutOff(cell, "lose-reply")
      cell.expectHeard(yield* cell.ask(refund, refund), "dangerous_write", "dangerous_write")
      yield* cell.expectLedger("refund A 100")
    }
  }
]

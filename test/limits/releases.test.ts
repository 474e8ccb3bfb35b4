/** The earlier releases know no limits and no freezes, and must still share a table with writes that have them. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Confirmations, IdempotencyStore, TransientError, Verdict, Writes } from "effect-triage"
import type { ToolError } from "effect-triage"
import type { Release } from "../compat/released.ts"
import { current, earlierReleases } from "../compat/released.ts"
import { on, prune, unanswered } from "../compat/support.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { refundBasics } from "../support/writes.ts"
import { endOf, goodwill, signed, used } from "./support.ts"

describeOnBoth("Beside limits and freezes", ({ fresh }) => {
  describe.each(earlierReleases)("$name", ({ earlier }) => {
    it.live("replays, settles, prunes and writes, and never makes a total too small", () =>
      Effect.gen(function* () {
        const db = yield* Effect.promise(fresh)
        const sent: Array<string> = []
        const pay = (
          release: Release,
          orderId: string,
          reply: Effect.Effect<unknown, ToolError.Classified> = Effect.void
        ) => {
          const run = () => Effect.suspend(() => (sent.push(orderId), Effect.asVoid(reply)))
          const limits = release === current && { spendingLimits: [goodwill] }
          const options = {
            ...refundBasics,
            ...limits,
            success: Schema.Void,
            verifyFor: 0,
            resend: "not-applied",
            retry: { base: 1 },
            run
          } as const
          return endOf(release.Tool.write(options).call({ orderId, cents: 100 }))
        }
        const ruleOut = ({ Confirmations: { pending, resolve }, Verdict: { notApplied } }: Release) =>
          Effect.flatMap(
            pending(),
            Effect.forEach((write) => resolve(write, notApplied, signed))
          )
        const before = <A, E>(program: Parameters<typeof on<A, E>>[2]) => on(earlier, db, program)

        const program = Effect.gen(function* () {
          yield* Effect.all([pay(current, "paid"), pay(current, "doubt", unanswered)])
          expect(yield* before(Effect.all([pay(earlier, "paid"), pay(earlier, "doubt")]))).toEqual([
            "ok",
            "dangerous_write"
          ])

          // The room that it frees stays taken, until this release claims that write again.
          yield* before(ruleOut(earlier))
          expect([yield* used, yield* pay(current, "doubt"), yield* used]).toEqual([[200], "ok", [200]])

          // Its own writes are not counted, even when this release settles them.
          yield* before(pay(earlier, "own", unanswered))
          yield* Confirmations.resolve((yield* Confirmations.pending())[0]!, Verdict.applied(undefined), signed)
          expect(yield* used).toEqual([200])

          // A freeze stops the resend, so the record keeps a code that the earlier release does not know.
          const busy = new TransientError({ code: "rate_limited", message: "Busy.", applied: "no" })
          const freezing = Effect.andThen(
            Effect.provideContext(
              Writes.freeze({}, signed),
              yield* Effect.context<IdempotencyStore.IdempotencyStore>()
            ),
            busy
          )
          expect([yield* pay(current, "frozen", freezing), yield* before(pay(earlier, "frozen"))]).toEqual([
            "frozen",
            "ok"
          ])

          yield* prune(earlier, db)
          expect([yield* used, sent]).toEqual([[200], ["paid", "doubt", "doubt", "own", "frozen", "frozen"]])
        })
        yield* on(current, db, program)
      })
    )
  })
})

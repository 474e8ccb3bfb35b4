import { expect, it } from "vitest"
import { idOf, recordOf } from "../fixtures/records.ts"
import { describeOnBoth } from "../support/postgresAndSqlite.ts"
import { cli, seed } from "./support.ts"

const records = [
  recordOf(1, { state: { _tag: "Applied" }, summary: "Refund $1\u001b[2J", approvedBy: "finance", scope: "shop" }),
  recordOf(2, { tool: "email", labels: { customer: "a=b", chat: "7" }, idempotencyKey: "k-2" }),
  recordOf(3, { claimedAt: Date.now() })
]

describeOnBoth("effect-triage writes", ({ fresh }) => {
  it("prints the list, with every filter and in pages", async () => {
    const db = await seed(await fresh(), ...records)
    const json = async (...args: Array<string>) =>
      JSON.parse((await cli(["writes", "--db", db, "--json", ...args])).out)
    const lines = (await cli(["writes", "--db", db])).out.split("\n")
    expect(lines[3]).toMatch(
      /^0+1 +2023-11-14T22:13:20Z +applied +refund +shop +order-1 +finance +Refund \$1\\u001b\[2J$/
    )
    const filters: ReadonlyArray<readonly [ReadonlyArray<string>, ReadonlyArray<number>]> = [
      [["--scope", "shop"], [1]],
      [["--tool", "email"], [2]],
      [["--key", "order-3"], [3]],
      [["--idempotency-key", "k-2"], [2]],
      [["--label", "customer=a=b", "--label", "chat=7"], [2]],
      [
        ["--status", "In doubt"],
        [3, 2]
      ],
      [["--since", "7d"], [3]],
      [["--since", "2023-11-14", "--until", "1700000000002"], [1]],
      [["--until", "2023-11-14T23:13:20+01:00"], []]
    ]
    for (const [args, expected] of filters) {
      expect((await json(...args)).writes).toMatchObject(expected.map((n) => ({ writeId: idOf(n) })))
    }
    const { next } = await json("--limit", "2")
    expect(await json("--after", next)).toMatchObject({ writes: [{ writeId: idOf(1) }], next: null })
  })
})

it.each([
  [["--status", "paid"], "one of sending"],
  [["--since", "03/12/2026"], "2026-03-12"],
  [["--since", "2026-02-30"], "2026-03-12"],
  [["--until", "1700000000"], "epoch milliseconds"],
  [["--since", "1d", "--until", "2d"], "later than --until"],
  [["--label", "customer"], "customer=c-42"],
  [["--label", "a=1", "--label", "a=2"], "two values"]
])("effect-triage writes refuses %j", async (args, message) => {
  expect(await cli(["writes", ...args])).toMatchObject({ code: 2, err: expect.stringContaining(message) })
})

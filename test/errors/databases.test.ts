/**
 * Errors that were captured once from Prisma 7.10.1 on PostgreSQL 15, and from the mongodb driver 8 on MongoDB 8.3.7.
 * Both are too heavy to install for every run. After each refusal here, the database was unchanged.
 */
import { readFileSync } from "node:fs"
import { Classify } from "effect-triage"
import { expect, it } from "vitest"
import { errorWith, outcome } from "./outcome.ts"

const captured: Record<string, unknown> = JSON.parse(
  readFileSync(new URL("databases.captured.json", import.meta.url), "utf8"),
  (_, value) => (value?.$error ? errorWith(value.$error) : value)
)

it("reads each captured error", () => {
  expect(Object.fromEntries(Object.entries(captured).map(([name, error]) => [name, outcome(error)]))).toEqual({
    "Prisma: a check constraint": "business_reject no",
    "Prisma: a trigger that raises": "business_reject no",
    "Prisma: a statement timeout": "timeout no",
    "Prisma: a backend that is terminated": "server_error maybe",
    "Prisma: a duplicate key": "business_reject no",
    "Prisma: a duplicate key in raw SQL": "business_reject no",
    "Prisma: bad syntax in raw SQL": "invalid_param no",
    "Prisma: a missing table in raw SQL": "not_found no",
    "Prisma: a deferred foreign key at commit": "business_reject no",
    "Prisma: a deferred trigger at commit": "business_reject no",
    "Prisma: a read-only database": "server_error no",
    "Prisma: raw SQL while the server is down": "network maybe",
    "Prisma: a transaction while the server is down": "network maybe",
    "MongoDB: a field inside a number": "invalid_param no",
    "MongoDB: two updates of one field": "invalid_param no",
    "MongoDB: a change of _id": "invalid_param no",
    "MongoDB: a change of _id in findOneAndUpdate": "invalid_param no",
    "MongoDB: an empty field name": "invalid_param no",
    "MongoDB: a field that starts with $": "invalid_param no",
    "MongoDB: an _id that is a list": "invalid_param no",
    "MongoDB: an unknown operator in a pipeline": "invalid_param no",
    "MongoDB: a bad regular expression": "invalid_param no",
    "MongoDB: an update with no operator": "invalid_param no",
    "MongoDB: a collection that exists": "business_reject no",
    "MongoDB: a bad collection name": "invalid_param no",
    "MongoDB: a bad ObjectId": "invalid_param no",
    "MongoDB: a bad ObjectId from hex": "invalid_param no",
    "MongoDB: a bad UUID": "invalid_param no",
    "MongoDB: a bad Decimal128": "invalid_param no",
    "MongoDB: a reply that cannot be read": "internal_error maybe",
    "MongoDB: a bulk write that fails at its second change": "invalid_param maybe"
  })
})

it("gives PostgreSQL's words for a commit that Prisma reports only by its kind", () => {
  expect(Classify.error(captured["Prisma: a deferred foreign key at commit"]).message).toContain("refund_orderId_fkey")
})

it("does not take a four-digit code of MySQL for an SQLSTATE", () => {
  const cause = { kind: "mysql", originalCode: "2203" }
  expect(outcome(errorWith({ name: "DriverAdapterError", cause }))).toBe("internal_error maybe")
})

/**
 * Finds out whether a service says that it has seen this request's key before, in whatever words it uses.
 *
 * Such a reply looks like a refusal, but the earlier request may have been applied. These patterns read prose, and they
 * only ever add doubt: a wrong match costs a status query, while a miss can pay twice.
 */
import * as Predicate from "effect/Predicate"
import type { Diagnosis, Table } from "./diagnosis.ts"
import { lookUp, maybe } from "./diagnosis.ts"
import { isText, textsAt } from "./fields.ts"

// The patterns see lower-case words with one space between them, so a code and a sentence look alike.
const WORK = "(request|transaction|txn|operation|payment|payout|transfer|refund|capture|charge|batch|completion)"
// An order that is in progress is an everyday reason to refuse a change, so an order counts only by its id.
const OWNER = `(${WORK}|order|invoice|trade|message|merchant|external|correlation|unique|dedup\\w*)`
const KEY = `(${OWNER} (id|key|token|uuid|identifier|reference|ref|number|no)|client token|(this|that|same) reference)`
const TAKEN = "(already|previously) (been )?(used|exists?|taken|seen|submitted|processed)|duplicated?|reused|in use"
const NOT_UNIQUE = "(not|must be) unique"
const RUNNING = "in progress|being processed|(still|already) (processing|running)"
const FEW_WORDS = "( \\w+){0,4}"

const words = (pattern: string): RegExp => new RegExp(`\\b(${pattern})\\b`)

const takenKeys: Table = [
  [/idempoten.*in (use|progress)|outstanding for this idempoten|already processed or in/, maybe("server_error")],
  [words(`${WORK}${FEW_WORDS} (${RUNNING})`), maybe("server_error")],
  [/idempoten.*(already|used|different|mismatch|conflict|taken|duplicate)/, maybe("invalid_param")],
  [/(duplicate|reus|already).*idempoten/, maybe("invalid_param")],
  [words(`${KEY}${FEW_WORDS} (${TAKEN}|${NOT_UNIQUE})|${KEY} (was |has been )?used`), maybe("invalid_param")],
  [words(`(${TAKEN})${FEW_WORDS} ${KEY}`), maybe("invalid_param")],
  [words(`(duplicated?|repeated)( \\w+)? (${WORK}|order|reference|submission)`), maybe("invalid_param")],
  [words(`${WORK}${FEW_WORDS} (is a duplicate|already (been )?(processed|submitted|received))`), maybe("invalid_param")]
]

const LONGEST_PHRASE = 1000
const MOST_VALUES = 200

const asWords = (text: string): string =>
  text
    .slice(0, LONGEST_PHRASE)
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/[^a-z\d]+/gi, " ")
    .toLowerCase()

/**
 * Each text in a body, with the name of the field that it is about in front. That name is either a neighbour, as in
 * `{ field: "batch_id", issue: "already exists" }`, or the key of a list, as in `{ batch_id: ["already exists"] }`.
 */
const phrasesIn = (bodies: ReadonlyArray<unknown>): ReadonlyArray<string> => {
  const phrases: Array<string> = []
  const queue = bodies.map((value) => ({ value, subject: "" }))
  for (const { value, subject } of queue) {
    if (isText(value)) phrases.push(`${subject} ${value}`)
    if (!Predicate.isObjectOrArray(value)) continue
    const room = Math.max(0, MOST_VALUES - queue.length)
    if (Array.isArray(value)) {
      queue.push(...Array.from(value.slice(0, room), (item: unknown) => ({ value: item, subject })))
      continue
    }
    const [field] = textsAt(value, "field param parameter property source.pointer")
    for (const [key, inner] of Object.entries(value).slice(0, room)) {
      queue.push({ value: inner, subject: field ?? (Array.isArray(inner) ? key : "") })
    }
  }
  return phrases
}

/** `evidence` holds messages, codes and decoded bodies. */
export const takenKeyIn = (evidence: ReadonlyArray<unknown>): Diagnosis | undefined =>
  lookUp(takenKeys, phrasesIn(evidence).map(asWords))

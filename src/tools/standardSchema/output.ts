/**
 * Checks values that are already a Standard Schema's output: the parameters of `tool.call`, and results.
 *
 * Such a schema only goes one way, from input to output. The value that it returns here is thrown away, so that no
 * transform is applied twice. Its issues count only for the fields whose input and output have the same description.
 */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import type { StandardSchemaV1 } from "effect/StandardSchema"
import type { Place } from "./places.ts"
import { childOf } from "./places.ts"
import type { Standard } from "./standardSchema.ts"
import { pathOfIssue, runValidation, STANDARD } from "./standardSchema.ts"

const COMPARED = ["type", "const", "enum", "format", "pattern", "minimum", "maximum", "minLength", "maxLength"]

const summaryOf = ({ members }: Place): string =>
  members
    .map((node) => JSON.stringify(node, COMPARED))
    .sort()
    .join()

export const keysOf = (value: unknown): Array<string | number> =>
  Array.isArray(value) ? [...value.keys()] : Predicate.isObject(value) ? Object.keys(value) : []

/** Whether the schema transforms the value at this path, or anything around it or inside it. */
const isTransformed = (value: unknown, input: Place, output: Place, path: ReadonlyArray<string | number>): boolean =>
  summaryOf(input) !== summaryOf(output) ||
  (input.members.length > 0 &&
    (path.length > 0 ? path.slice(0, 1) : keysOf(value)).some((key) =>
      isTransformed(Object(value)[key], childOf(input, key), childOf(output, key), path.slice(1))
    ))

const MOST_REPORTED = 10

const FAULTS = "effect-triage/faults"

/** The issues of a value that failed a check, each with its path, whichever library found them. */
export const faultsOf = ({ issue }: Schema.SchemaError): ReadonlyArray<StandardSchemaV1.Issue> => {
  const kept = issue._tag === "InvalidValue" ? issue.annotations?.[FAULTS] : undefined
  return Array.isArray(kept) ? kept : SchemaIssue.makeFormatterStandardSchemaV1()(issue).issues
}

/** An Effect schema for the output. Decoding with it checks a value, and changes nothing. */
export const declareOutput = <A>(standard: Standard): Schema.ConstraintCodec<A, unknown> => {
  const { input, output } = standard
  const check = (value: unknown) =>
    runValidation(standard, value).pipe(
      // A transform may well throw when it is given its own output.
      Effect.catchDefect((defect) =>
        isTransformed(value, input, output, []) ? Effect.succeed({ issues: [] }) : Effect.die(defect)
      ),
      Effect.flatMap(({ issues = [] }) => {
        const faults = issues.filter((issue) => !isTransformed(value, input, output, pathOfIssue(issue)))
        const lines = faults
          .slice(0, MOST_REPORTED)
          .map((issue) => `${issue.message} at [${pathOfIssue(issue).join(".")}]`)
        return lines.length === 0
          ? Effect.succeed(value)
          : Effect.fail(new SchemaIssue.InvalidValue({ message: lines.join("\n"), [FAULTS]: faults }))
      })
    )
  return Schema.make<Schema.Codec<A, unknown>>(new SchemaAST.Declaration([], () => check, { [STANDARD]: standard }))
}

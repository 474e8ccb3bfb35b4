/** The choices that a list's filters offer. */
import { tenantValueOf } from "../links.ts"
import type { Choice } from "../ui/controls.ts"

/** Past this many, a tool or a tenant is found on the Activity page, where its name can be typed. */
const MOST_CHOICES = 1000

const sorted = (names: Iterable<string>, chosen: string | undefined): Array<string> => {
  const first = [...new Set(names)].sort().slice(0, MOST_CHOICES)
  return chosen === undefined || first.includes(chosen) ? first : [chosen, ...first]
}

/** The one that is chosen is always among them, so that a box never disagrees with the rows below it. */
export const toolChoices = (tools: Iterable<string>, chosen?: string): Array<Choice> =>
  sorted(tools, chosen).flatMap((tool): Array<Choice> => (tool === "" ? [] : [[tool, tool]]))

export const tenantChoices = (scopes: Iterable<string>, chosen?: string): Array<Choice> =>
  sorted(scopes, chosen).map((scope) => [tenantValueOf(scope), scope || "No tenant"])

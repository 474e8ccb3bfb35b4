/** The rules about what people allow, stop and see. */
import { approvals } from "./rules/approvals.ts"
import { decisions } from "./rules/decisions.ts"
import { freezes } from "./rules/freezes.ts"
import { lists } from "./rules/lists.ts"
import { replacements } from "./rules/replacements.ts"
import { spending } from "./rules/spending.ts"
import { testEachCell } from "./table.ts"

testEachCell([approvals, decisions, replacements, lists, spending, freezes].flat())

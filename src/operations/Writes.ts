/** What the agent did, and the controls over what it may still do. */
export { freeze, type Freeze, freezes, type FreezeTarget, unfreeze } from "./freezes.ts"
export { spending, type Total } from "./spending.ts"

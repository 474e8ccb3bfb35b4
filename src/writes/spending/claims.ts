/** How every kind of write makes a claim that has charges, and what it does with the store's answer. */
import type { Classified } from "../../errors/colours.ts"
import type { Stamp } from "../transitions.ts"
import type { Charge, ClaimResult, Spending } from "./ledger.ts"
import { chargedVersion } from "./ledger.ts"

/** A claim that was not stored. `Beaten` means that the record or a total has changed, so the call must look again. */
export type Unclaimed = { readonly _tag: "Beaten" } | { readonly _tag: "Stopped"; readonly error: Classified }

/** What a claim must add to the totals of its spending limits. */
export interface Bill {
  readonly spending: Spending
  readonly charges: ReadonlyArray<Charge>
  /** Takes the store's answer. It gives nothing if the claim was stored. */
  readonly receive: (result: ClaimResult) => Unclaimed | undefined
}

/** The stamp of a claim. Its version says whether it has charges. */
export const claimStamp = (bill: Bill | undefined, stamp: Stamp): Stamp =>
  bill ? { ...stamp, version: chargedVersion(stamp.version) } : stamp

/** Every way that a write record can change, as pure functions. The caller stores the result by compare-and-set. */
export { type Doubt, doubtOf, isIn, isLeased } from "./reading.ts"
export * from "./transitions/claims.ts"
export * from "./transitions/endings.ts"
export * from "./transitions/evidence.ts"
export { keepBooks, noteAnswer, type Stamp } from "./transitions/move.ts"
export * from "./transitions/reopening.ts"
export * from "./transitions/verdicts.ts"

/**
 * Reads results that have been through a framework or a stored history, and makes the result of a call that never ran.
 */
import * as Predicate from "effect/Predicate"
import { isTransientCode } from "../../errors/colours.ts"
import { permanent } from "../../errors/construct.ts"
import * as ToolResult from "./ToolResult.ts"

export const isFailure = (value: unknown): value is ToolResult.Failure =>
  Predicate.isObject(value) && value.status === "error" && typeof value.error_type === "string"

export const isRed = (value: unknown): value is ToolResult.Failure & { readonly error_type: "dangerous_write" } =>
  isFailure(value) && value.error_type === "dangerous_write"

export const isYellow = (value: unknown): value is ToolResult.Failure =>
  isFailure(value) && isTransientCode(value.error_type)

export const isLoop = (value: unknown): boolean => isFailure(value) && value.error_type === "loop_detected"

export const awaitsApproval = (value: unknown): boolean => isFailure(value) && value.error_type === "approval_required"

export const endsRun = (value: unknown): boolean => isRed(value) || isLoop(value) || awaitsApproval(value)

/** `why` completes the sentence "This call was not run, because …". */
export const notRun = (why: string): ToolResult.Failure =>
  ToolResult.fromError(
    permanent({ code: "cancelled", applied: "no", message: `This call was not run, because ${why}.` })
  )

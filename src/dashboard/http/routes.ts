import { DECISIONS } from "../decisions.ts"
import { activityFile, activityPage } from "../pages/activity.ts"
import { inboxPage } from "../pages/inbox.ts"
import { overviewPage } from "../pages/overview.ts"
import { liftFreeze, setFreeze, showFreezes, showLift } from "./freezeHandlers.ts"
import type { Handler } from "./handler.ts"
import { check, decide, find, leaveCheck, show, showForm } from "./writeHandlers.ts"

export const ROUTES: ReadonlyArray<readonly ["GET" | "POST", `/${string}`, Handler]> = [
  ["GET", "/", inboxPage],
  ["GET", "/overview", overviewPage],
  ["GET", "/activity", activityPage],
  ["GET", "/activity.csv", activityFile],
  ["GET", "/freezes", showFreezes],
  ["POST", "/freezes", setFreeze],
  ["GET", "/freezes/lift", showLift],
  ["POST", "/freezes/lift", liftFreeze],
  ["GET", "/find", find],
  ["GET", "/writes/:writeId", show],
  ["POST", "/writes/:writeId/check", check],
  ["GET", "/writes/:writeId/check", leaveCheck],
  ...DECISIONS.flatMap((decision) => [
    ["GET", `/writes/:writeId/${decision}`, showForm(decision)] as const,
    ["POST", `/writes/:writeId/${decision}`, decide(decision)] as const
  ])
]

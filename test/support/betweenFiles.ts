/**
 * Runs before each test file. A worker runs many files, so that it loads Effect and the other packages only once. This
 * gives each file its own copy of the project's modules, and clears what an earlier file may have left in a package.
 */
import * as Context from "effect/Context"
import * as Metric from "effect/Metric"
import { vi } from "vitest"

vi.resetModules()
vi.restoreAllMocks()
vi.useRealTimers()
Context.get(Context.empty(), Metric.MetricRegistry).clear()

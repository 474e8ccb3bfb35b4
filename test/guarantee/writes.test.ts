/** The rules about what is sent, and what the caller hears of it. */
import { atMostOnce } from "./rules/atMostOnce.ts"
import { evidence } from "./rules/evidence.ts"
import { hiddenSends } from "./rules/hiddenSends.ts"
import { holds } from "./rules/holds.ts"
import { noSilentDoubt } from "./rules/noSilentDoubt.ts"
import { paths } from "./rules/paths.ts"
import { states } from "./rules/states.ts"
import { steps } from "./rules/steps.ts"
import { undos } from "./rules/undos.ts"
import { testEachCell } from "./table.ts"

testEachCell([atMostOnce, noSilentDoubt, holds, evidence, hiddenSends, paths, states, steps, undos].flat())

/** The two HTTP services of the demo. Each says what it does with every request. */
import { Effect } from "effect"
import type { BankFault, Refund } from "../support/bank.ts"
import { startBank } from "../support/bank.ts"
import { reply, serve } from "../support/loopback.ts"
import { note } from "./timeline.ts"

const temperatures = new Map([
  ["Oslo", -4],
  ["Lima", 23]
])

/** It answers with the statuses in `upcoming` first, and properly once they run out. */
export const startWeather = Effect.gen(function* () {
  const upcoming: Array<number> = []
  const url = yield* serve((request, response) => {
    const city = new URL(request.url ?? "", "http://weather").searchParams.get("city") ?? ""
    const celsius = temperatures.get(city)
    const status = upcoming.shift() ?? (celsius === undefined ? 404 : 200)
    note("weather", status === 429 ? "429, Retry-After: 1" : String(status))
    if (status === 429) return reply(response, 429, { message: "Too many requests" }, { "retry-after": "1" })
    reply(response, status, status === 200 ? { city, celsius } : { message: `No weather for ${city} just now` })
  })
  return { url, upcoming }
})

/** The first request for each order is paid, and its reply is lost. */
export const lostFirstReply = (_refund: Refund, nth: number): BankFault | undefined =>
  nth === 1 ? "commit-then-reset" : undefined

export const startNarratedBank = Effect.gen(function* () {
  const status = { isDown: false }
  const bank = yield* startBank({
    fault: (refund, nth) => {
      const fault = lostFirstReply(refund, nth)
      note("bank", `pays ${refund.orderId}${fault ? ", then drops the connection" : ""}`)
      return fault
    },
    statusIsDown: () => {
      note("bank", status.isDown ? "503 to a status query" : "answers a status query")
      return status.isDown
    }
  })
  return { ...bank, status }
})

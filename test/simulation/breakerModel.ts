/** One circuit as the documentation describes it. It shares no code with the library. */

export type Result = "success" | "transient" | "other"

export const makeModel = (threshold: number, cooldown: number, onTransition: (from: string, to: string) => void) => {
  let announced = "closed"
  let streak = 0
  let openedAt: number | undefined
  let held = false
  let probe: { readonly call: number; readonly since: number } | undefined
  /** The calls whose outcome still matters. A transition forgets them all. */
  const running = new Set<number>()

  const announce = (state: string) => {
    if (state !== announced) onTransition(announced, state)
    announced = state
  }
  const move = (since: number | undefined, hold = false) => {
    openedAt = since
    held = hold
    streak = 0
    probe = undefined
    running.clear()
    announce(since === undefined ? "closed" : "open")
  }

  return {
    /** Gives how long the call is told to wait, or nothing if it may run. */
    begin: (call: number, now: number): number | undefined => {
      if (held) return Infinity
      if (openedAt !== undefined) {
        const wait = (probe?.since ?? openedAt) + cooldown - now
        if (wait > 0) return wait
        probe = { call, since: now }
        running.clear()
        announce("half_open")
      }
      running.add(call)
      return undefined
    },
    end: (call: number, result: Result, now: number): void => {
      if (!running.delete(call)) return
      if (probe?.call === call) {
        if (result === "other") probe = undefined
        else move(result === "success" ? undefined : now)
      } else if (result === "success") streak = 0
      else if (result === "transient" && ++streak === threshold) move(now)
    },
    state: (now: number): string => {
      if (openedAt === undefined) return "closed"
      return held || now < openedAt + cooldown ? "open" : "half_open"
    },
    holdOpen: (now: number): void => move(now, true),
    reset: (): void => move(undefined)
  }
}

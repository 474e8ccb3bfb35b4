/**
 * Runs synchronous code with `Date` and `performance.now` moved on, since a `key` reads those and not `Clock`. Both are
 * put back before it returns, so nothing else in the process sees the change.
 */
export const withWallClockAhead = <A>(millis: number, code: () => A): A => {
  const RealDate = Date
  const now = () => RealDate.now() + millis
  const ownNow = Object.getOwnPropertyDescriptor(performance, "now")
  const realNow = performance.now.bind(performance)
  globalThis.Date = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [now()], subclass),
    get: (target, name) => (name === "now" ? now : Reflect.get(target, name))
  })
  Object.defineProperty(performance, "now", { configurable: true, writable: true, value: () => realNow() + millis })
  try {
    return code()
  } finally {
    globalThis.Date = RealDate
    if (ownNow) Object.defineProperty(performance, "now", ownNow)
    else Reflect.deleteProperty(performance, "now")
  }
}

/** One `Ref` for each name, such as a circuit's, in a bounded amount of memory. */
import * as Ref from "effect/Ref"
import { makeRoom } from "../internal/evict.ts"

export const MAX_NAMES = 10_000

export interface NamedRefs<A> {
  /** The name's `Ref`, which is made on first use. Do not keep it across a wait, since the name may be forgotten. */
  readonly refOf: (name: string) => Ref.Ref<A>
  /** The name's present value. An unknown name has the initial value, and stays unknown. */
  readonly get: (name: string) => A
  readonly has: (name: string) => boolean
  readonly names: () => ReadonlyArray<string>
  readonly forget: (name: string) => void
}

/** When there are too many names, the oldest are forgotten. Those whose value passes `keep` go last. */
export const makeNamedRefs = <A>(initial: A, keep: (value: A) => boolean = () => false): NamedRefs<A> => {
  const refs = new Map<string, Ref.Ref<A>>()
  return {
    refOf: (name) => {
      let ref = refs.get(name)
      if (ref === undefined) {
        makeRoom(refs, MAX_NAMES, (other) => keep(Ref.getUnsafe(other)))
        refs.set(name, (ref = Ref.makeUnsafe(initial)))
      }
      return ref
    },
    get: (name) => {
      const ref = refs.get(name)
      return ref === undefined ? initial : Ref.getUnsafe(ref)
    },
    has: (name) => refs.has(name),
    names: () => [...refs.keys()],
    forget: (name) => void refs.delete(name)
  }
}

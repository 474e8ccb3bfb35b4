/** Shorter names differ by one letter without being related, as `to` and `no` do. */
const SHORTEST_TO_COMPARE = 4

export const fold = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "")

/** Whether so many letters added, dropped, changed or swapped turn one into the other. */
const isWithin = (edits: number, a: string, b: string): boolean => {
  if (a === b) return true
  if (edits === 0 || Math.abs(a.length - b.length) > edits) return false
  let same = 0
  while (a[same] === b[same]) same++
  const after = (inA: number, inB: number) => isWithin(edits - 1, a.slice(same + inA), b.slice(same + inB))
  const swapped = a[same] === b[same + 1] && a[same + 1] === b[same]
  return after(1, 1) || after(1, 0) || after(0, 1) || (swapped && after(2, 2))
}

/** Whether one folded name may have been written for the other: a typo, or a longer or shorter form. */
export const looksLike = (a: string, b: string): boolean => {
  const shorter = Math.min(a.length, b.length)
  if (Math.max(a.length, b.length) < SHORTEST_TO_COMPARE) return a === b
  if (shorter >= SHORTEST_TO_COMPARE && (a.includes(b) || b.includes(a))) return true
  return isWithin(shorter >= 8 ? 2 : 1, a, b)
}

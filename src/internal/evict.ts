/**
 * Makes room in a map that has reached `limit`, dropping the oldest entries and sparing those that `keep` names for as
 * long as others are left. It frees a quarter at a time, so that the walk is paid for by many inserts.
 */
export const makeRoom = <K, V>(map: Map<K, V>, limit: number, keep?: (value: V) => boolean): void => {
  if (map.size < limit) return
  for (const spare of [keep, undefined]) {
    for (const [key, value] of map) {
      if (map.size <= limit * 0.75) return
      if (!spare?.(value)) map.delete(key)
    }
  }
}

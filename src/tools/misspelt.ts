/** Finds options whose names are misspelt. The compiler lets them through when the options are held in a variable. */

/** How many letters must be added, removed or replaced to turn one name into the other. */
const distance = (from: string, to: string): number => {
  let row = Array.from({ length: to.length + 1 }, (_, column) => column)
  for (let line = 0; line < from.length; line++) {
    const next = [line + 1]
    for (let column = 0; column < to.length; column++) {
      const replaced = (row[column] ?? 0) + (from[line] === to[column] ? 0 : 1)
      next.push(Math.min(replaced, (row[column + 1] ?? 0) + 1, (next[column] ?? 0) + 1))
    }
    row = next
  }
  return row[to.length] ?? 0
}

const LONGEST_NAME = 40

const plain = (name: string): string => name.toLowerCase().replaceAll(/[_-]/g, "")

/** A name that is far from every option is taken for the user's own data, which an options object may hold too. */
export const misspeltIn = (options: object, known: ReadonlyArray<string>): Array<{ given: string; meant: string }> =>
  Object.keys(options).flatMap((given) => {
    if (known.includes(given) || given.length > LONGEST_NAME) return []
    const near = known
      .map((meant) => ({ given, meant, edits: distance(plain(given), plain(meant)) }))
      .filter(({ meant, edits }) => edits <= Math.ceil(meant.length / 5) && Reflect.get(options, meant) === undefined)
    return near.toSorted((a, b) => a.edits - b.edits).slice(0, 1)
  })

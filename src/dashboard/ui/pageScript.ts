/** Local times, copy buttons and care for forms. Every decision works without this script. */
export const PAGE_SCRIPT: string = `
const all = (selector, root = document) => [...root.querySelectorAll(selector)]

const short = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" })
const withSeconds = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" })
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" })
const localize = (root) => {
  for (const time of all("time", root)) {
    const date = new Date(time.dateTime)
    time.title = exact.format(date) + " (" + time.dateTime + ")"
    if ("local" in time.dataset) time.textContent = (time.dataset.local === "seconds" ? withSeconds : short).format(date)
  }
}
localize(document)
for (const place of all("[data-zone]")) {
  place[place.matches("input") ? "value" : "textContent"] = short.resolvedOptions().timeZone
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]")
  if (!button) return
  const [source, label] = [button.previousElementSibling, button.querySelector("[aria-live]")]
  try {
    await navigator.clipboard.writeText(source.textContent)
    label.textContent = "Copied"
  } catch {
    getSelection().selectAllChildren(source)
    label.textContent = "Selected"
  }
  setTimeout(() => (label.textContent = "Copy"), 2000)
})

// While a form is on its way, its button says so and a second press does nothing.
let postedAt = -Infinity
const isPosting = () => performance.now() - postedAt < 120000
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return
  if (performance.now() - postedAt < 3000) return event.preventDefault()
  postedAt = performance.now()
  for (const label of all("[data-busy]", event.target)) {
    label.dataset.idle ??= label.textContent
    label.textContent = label.dataset.busy
  }
})

// After Back, a browser restores the boxes as they were left, while the rows are those of the address.
addEventListener("pageshow", () => {
  postedAt = -Infinity
  for (const label of all("[data-idle]")) label.textContent = label.dataset.idle
  for (const form of all("form.filters")) form.reset()
})

// A browser may forbid storage. A note is then kept only as long as its page.
try {
  const nameOf = (draft) => "triage-note " + document.body.dataset.operator + " " + draft
  for (const { dataset } of all("[data-recorded]")) sessionStorage.removeItem(nameOf(dataset.recorded))
  for (const note of all("[data-draft]")) {
    note.value ||= sessionStorage.getItem(nameOf(note.dataset.draft)) ?? ""
    note.addEventListener("input", () => sessionStorage.setItem(nameOf(note.dataset.draft), note.value))
  }
} catch {}
`

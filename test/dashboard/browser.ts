/** A real Chromium, from the setting CHROMIUM or from the PATH. */
import { existsSync } from "node:fs"
import axe from "axe-core"
import type { Browser, BrowserContextOptions, Page } from "playwright-core"
import { chromium } from "playwright-core"
import { afterAll, describe, expect, it, onTestFinished } from "vitest"
import { describeOnPostgres } from "../support/postgresAndSqlite.ts"
import { findProgram } from "../support/servers.ts"
import type { App, Setup } from "./support.ts"
import { startApp, storesAt } from "./support.ts"

// The headless shell is the same engine with no window around it, and needs less than half of the time.
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable"]

const executablePath = process.env["CHROMIUM"] || NAMES.map(findProgram).find((path) => path !== undefined)

// The browser may reach only the servers that the tests start.
const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
]

// All the tests of a file share one browser, and each gets a profile of its own.
let launched: Promise<Browser> | undefined
afterAll(async () => (await launched)?.close())

export const PHONE = { viewport: { width: 360, height: 740 } }

/** Opens `url` in a new profile. Given an app, it opens its inbox as `who`. A script's error or a blocked resource fails the test. */
export type Open = (target: App | string, options?: BrowserContextOptions & { readonly who?: string }) => Promise<Page>

/** Without a browser it says that the suite is skipped, or fails when REQUIRE_BROWSER=1. */
export const describeInBrowser = (name: string, body: (open: Open) => void): void => {
  if (executablePath === undefined || !existsSync(executablePath)) {
    const missing = "Chromium is not on the PATH, or where the setting CHROMIUM says"
    if (process.env["REQUIRE_BROWSER"] === "1") {
      return it(name, () => expect.fail(`${missing}, and REQUIRE_BROWSER=1 forbids skipping this suite.`))
    }
    process.stderr.write(`Skipped "${name}": ${missing}.\n`)
    return it.skip(`${name} (${missing})`, () => {})
  }
  describe(name, { timeout: 120_000 }, () => {
    body(async (target, { who = "finance", ...options } = {}) => {
      const browser = await (launched ??= chromium.launch({ executablePath, args: OFFLINE }))
      const context = await browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...options })
      const page = await context.newPage()
      const errors: Array<string> = []
      page.on("pageerror", ({ message }) => errors.push(message))
      page.on("console", (line) => line.text().includes("Content Security Policy") && errors.push(line.text()))
      onTestFinished(async () => {
        await context.close()
        expect(errors).toEqual([])
      })
      if (typeof target !== "string") await context.addCookies([{ name: "who", value: who, url: target.origin }])
      await page.goto(typeof target === "string" ? target : target.url)
      return page
    })
  })
}

/** The same suite on the memory stores and on PostgreSQL. The markup is the same, so its slow check runs only once. */
export const describeOnEachStore = (
  name: string,
  body: (open: Open, start: (setup?: Setup) => Promise<App>, checkMarkup: typeof expectAccessible) => void
): void => {
  describeInBrowser(`${name} in memory, in a browser`, (open) => body(open, startApp, expectAccessible))
  describeOnPostgres(name, (server) =>
    describeInBrowser("in a browser", (open) =>
      body(
        open,
        async (setup) => startApp({ ...setup, stores: storesAt(await server().createDatabase()) }),
        async () => {}
      )
    )
  )
}

/** Every rule of axe-core passes, and nothing is wider than the screen. */
export const expectAccessible = async (page: Page): Promise<void> => {
  await page.waitForLoadState()
  await page.evaluate(axe.source)
  // Without `preload: false`, axe fetches styles, which the page's policy would report.
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false, resultTypes: ['violations'] })")
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`)).toEqual([])
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0)
}

export const click = (page: Page, role: "link" | "button", name: string): Promise<void> =>
  page.getByRole(role, { name, exact: true }).click()

/** Waits until the page shows this text. */
export const see = (page: Page, text: string | RegExp): Promise<void> => page.getByText(text).first().waitFor()

/** Opens the write whose row shows this key. */
export const follow = (page: Page, key: string): Promise<void> =>
  page
    .getByRole("rowheader")
    .filter({ has: page.getByText(key, { exact: true }) })
    .getByRole("link")
    .click()

/** The keys in a list, in order. A row shows its key under its summary, if it has one. */
export const keysIn = async (page: Page, list: string): Promise<Array<string>> => {
  await page.waitForLoadState()
  return page.locator(`#${list} tbody th [data-key]`).allInnerTexts()
}

/** Makes the page look for news now, as it does every few seconds, and again until it shows `text`. */
export const update = async (page: Page, text?: string | RegExp): Promise<void> => {
  // The page may be loading itself again.
  const look = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))).catch(() => false)
  const isShown = async () => (await look()) && (text === undefined || page.getByText(text).first().isVisible())
  await expect.poll(isShown, { timeout: 30_000, interval: 100, message: `The page shows ${text}` }).toBe(true)
}

/** Presses Tab until the focus is on the element that has this text, or this id. */
export const tabTo = async (page: Page, name: string): Promise<void> => {
  await page.waitForLoadState()
  const isThere = (wanted: string) =>
    document.activeElement?.id === wanted || document.activeElement?.textContent?.trim() === wanted
  for (let presses = 0; !(await page.evaluate(isThere, name)); presses++) {
    expect(presses).toBeLessThan(60)
    await page.keyboard.press("Tab")
  }
}

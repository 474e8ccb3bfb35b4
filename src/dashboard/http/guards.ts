/** What keeps other sites from reading the pages or acting through an operator's browser. */
import { sha256 } from "@noble/hashes/sha2.js"
import * as Base64 from "effect/encoding/Base64"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import { SCRIPT, STYLES } from "../ui/layout.ts"

const hashOf = (source: string): string => `'sha256-${Base64.encode(sha256(new TextEncoder().encode(source)))}'`

export const SECURITY_HEADERS: Readonly<Record<string, string>> = {
  "content-security-policy": [
    "default-src 'none'",
    `style-src ${hashOf(STYLES)}`,
    `script-src ${hashOf(SCRIPT)}`,
    "img-src data:",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'"
  ].join("; "),
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  // With "no-referrer", a browser would also blank the Origin of the pages' own forms.
  "referrer-policy": "same-origin",
  "cache-control": "no-store"
}

const urlOf = (text: string | undefined): URL | undefined => (text && URL.canParse(text) ? new URL(text) : undefined)

/** HTTP/2 and web handlers have no Host header. */
const hostOf = ({ headers, originalUrl }: HttpServerRequest): string =>
  (headers["host"] ?? headers[":authority"] ?? urlOf(originalUrl)?.host ?? "").toLowerCase()

const withoutPort = (host: string): string => host.replace(/:\d+$/, "")

export const isHostName = (name: unknown): boolean =>
  typeof name === "string" && /^(?:[\w.-]+|\[[\da-f:]+\])$/i.test(name)

const NOT_FROM_DNS = /^(?:localhost|[\d.]+|\[[\da-f:]+\])$/

/**
 * Another site can point its own name at this server, and its pages are then of the same origin. It cannot do so with
 * an address, or over HTTPS, where it lacks the certificate. A browser sends `Sec-Fetch-Site` only over HTTPS or to
 * its own machine, and a page cannot set that header.
 */
export const isTrustedHost = (request: HttpServerRequest, hosts: ReadonlyArray<string> | undefined): boolean => {
  const name = withoutPort(hostOf(request))
  if (hosts) return hosts.some((host) => host.toLowerCase() === name)
  return NOT_FROM_DNS.test(name) || request.headers["sec-fetch-site"] !== undefined
}

/** A browser sends one of these headers with every post. Where it sends both, a proxy may have changed the Host. */
export const isFromOwnPage = (request: HttpServerRequest): boolean => {
  const site = request.headers["sec-fetch-site"]
  return site === undefined ? urlOf(request.headers["origin"])?.host === hostOf(request) : site === "same-origin"
}

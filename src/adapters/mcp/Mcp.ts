/** The Model Context Protocol, both ways: take the tools of someone else's server, or serve a toolbox of your own. */
export type { Client } from "./client.ts"
export type { Options } from "./register.ts"
export { register } from "./register.ts"
export type { Result } from "./result.ts"
export type { Policy, ToolsOptions } from "./tools.ts"
export { tools } from "./tools.ts"

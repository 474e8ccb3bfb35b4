/** What a read tool adds to a bundle, minified and gzipped, with deep imports. */
import { gzipSync } from "node:zlib"
import { build } from "esbuild"

const imports = (from: string, ...names: Array<string>) =>
  names.map((name) => `import * as ${name} from "${from}/${name}"`).join("\n")

const readTool = (run: string) => `
    ${imports("effect", "Effect", "Schema")}
    ${imports("effect-triage", "Breaker", "Classify", "Tool", "ToolError")}
    const weather = Tool.read({
      name: "weather",
      description: "The temperature in a city",
      parameters: Schema.Struct({ city: Schema.String }),
      success: Schema.Finite,
      run: ({ city }) => {
        const request = (signal) => fetch(city, { signal }).then((reply) => reply.json())
        return ${run}
      }
    })
    Effect.runPromise(Effect.provide(weather.call({ city: "Oslo" }), Breaker.layer()))`

const programs = {
  "a read tool that names its own errors": readTool(`Effect.tryPromise({
    try: request,
    catch: (cause) => new ToolError.TransientError({ code: "network", message: "No reply", cause })
  })`),
  "a read tool with Classify": readTool("Classify.tryPromise(request)"),
  "Effect's own retry with Schema": `
    ${imports("effect", "Effect", "Schedule", "Schema")}
    const city = Schema.decodeUnknownEffect(Schema.Struct({ city: Schema.String }))({ city: "Oslo" })
    const weather = Effect.flatMap(city, ({ city }) => Effect.tryPromise((signal) => fetch(city, { signal })))
    Effect.runPromise(Effect.retry(weather, { schedule: Schedule.exponential(1000), times: 3 }))`
}

for (const [name, contents] of Object.entries(programs)) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    tsconfigRaw: {},
    bundle: true,
    minify: true,
    format: "esm",
    write: false
  })
  console.log(`  ${name.padEnd(42)} ${(gzipSync(outputFiles[0]?.contents ?? "").length / 1000).toFixed(1)} kB`)
}

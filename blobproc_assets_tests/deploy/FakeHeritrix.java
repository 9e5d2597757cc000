import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import javax.script.*;

/**
 * Runs a script through JSR-223 with the bindings of Heritrix's ScriptedProcessor: `self` and `context`
 * at load time, `curi` and `appCtx` during each call.
 *
 * Arguments: ENGINE SCRIPT, then STATUS CONTENT_TYPE FILE for each fetch. Prints each fetch's annotations.
 */
public class FakeHeritrix {
    public static class PathSharingContext {
        private final ConcurrentHashMap<Object, Object> data = new ConcurrentHashMap<>();

        public ConcurrentHashMap<Object, Object> getData() { return data; }
    }

    public static class Recorder {
        private final Path file;

        Recorder(Path file) { this.file = file; }

        public InputStream getContentReplayInputStream() throws IOException { return Files.newInputStream(file); }
    }

    public static class CrawlURI {
        private final int status;
        private final String contentType;
        private final Path file;
        private final Collection<String> annotations = new LinkedHashSet<>();

        CrawlURI(int status, String contentType, Path file) {
            this.status = status;
            this.contentType = contentType;
            this.file = file;
        }

        public int getFetchStatus() { return status; }
        public String getContentType() { return contentType; }
        public String getURI() { return "https://example.org/" + file.getFileName(); }
        public Collection<String> getAnnotations() { return annotations; }
        public Recorder getRecorder() { return new Recorder(file); }
    }

    public static void main(String[] args) throws Exception {
        var context = new PathSharingContext();
        // Heritrix has one engine per thread. Two engines take turns, to test the state that they share.
        var engines = new ArrayList<ScriptEngine>();
        while (engines.size() < 2) {
            var engine = new ScriptEngineManager().getEngineByName(args[0]);
            engine.put("self", new Object());
            engine.put("context", context);
            engine.eval(Files.newBufferedReader(Path.of(args[1])));
            engines.add(engine);
        }
        for (int index = 2; index < args.length; index += 3) {
            var curi = new CrawlURI(Integer.parseInt(args[index]), args[index + 1], Path.of(args[index + 2]));
            var engine = engines.get(index % 2);
            engine.put("curi", curi);
            engine.put("appCtx", context);
            engine.eval("process(curi)");
            engine.put("curi", null);
            engine.put("appCtx", null);
            System.out.println(String.join(",", curi.getAnnotations()));
        }
    }
}

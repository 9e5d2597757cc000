// Uploads each PDF that Heritrix fetches to blobproc. bean.xml shows how to add the script to a job.
//
// System properties, as in JAVA_OPTS="-Dblobproc.url=http://blobproc.example.org:8000/spool":
//   blobproc.url        default http://127.0.0.1:8000/spool
//   blobproc.timeout    default 30: seconds per attempt, including the request body
//   blobproc.attempts   default 5, with delays of 1, 2, 4 and 8 seconds between attempts
// If the receiver requires a token, set the environment variable BLOBPROC_SERVER_TOKEN.
//
// The crawl log gets the annotation `blobproc:sent` or `blobproc:failed`.
// Run `blobproc fetch` on the WARCs to import the PDFs whose upload failed.

import groovy.transform.Field
import java.net.http.HttpClient
import java.net.http.HttpRequest
import java.net.http.HttpResponse
import java.nio.file.Files
import java.nio.file.Path
import java.nio.file.StandardCopyOption
import java.time.Duration
import java.util.concurrent.atomic.AtomicBoolean
import java.util.logging.Logger

@Field URI receiverUrl = URI.create(System.getProperty("blobproc.url", "http://127.0.0.1:8000/spool"))
@Field Duration timeout = Duration.ofSeconds(Integer.getInteger("blobproc.timeout", 30))
@Field int maxAttempts = Math.max(1, Integer.getInteger("blobproc.attempts", 5))
@Field String token = System.getenv("BLOBPROC_SERVER_TOKEN")
@Field Logger logger = Logger.getLogger("blobproc")
@Field HttpClient client
@Field AtomicBoolean isReceiverDown

// Heritrix evaluates the script once per thread. Threads share state through the job's data map.
client = context.getData().computeIfAbsent("blobproc.client") {
    HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()
}
isReceiverDown = context.getData().computeIfAbsent("blobproc.isReceiverDown") { new AtomicBoolean() }

void process(curi) {
    if (curi.getFetchStatus() != 200 || curi.getRecorder() == null || !isPdf(curi)) {
        return
    }
    String failure
    Path file
    try {
        file = Files.createTempFile("blobproc", ".pdf")
        curi.getRecorder().getContentReplayInputStream().withCloseable { InputStream content ->
            Files.copy(content, file, StandardCopyOption.REPLACE_EXISTING)
        }
        failure = uploadFile(file, curi.getURI())
    } catch (IOException | IllegalArgumentException error) {
        failure = error.toString()
    } finally {
        file?.toFile()?.delete()
    }
    curi.getAnnotations().add(failure ? "blobproc:failed" : "blobproc:sent")
    if (failure) {
        logger.warning("upload of ${curi.getURI()} to $receiverUrl failed: $failure")
    }
}

// Servers often send PDFs with a wrong Content-Type, so an ambiguous type is checked by signature.
boolean isPdf(curi) {
    String contentType = curi.getContentType()?.toLowerCase(Locale.ROOT) ?: ""
    if (contentType.contains("pdf")) {
        return true
    }
    if (contentType ==~ "(text/html|image/|audio/|video/).*") {
        return false
    }
    curi.getRecorder().getContentReplayInputStream().withCloseable { InputStream content ->
        new String(content.readNBytes(1024), "ISO-8859-1").contains("%PDF-")
    }
}

// Returns null on success, or the last error. While the receiver is down each PDF gets one attempt,
// so that retries do not stall the crawl.
String uploadFile(Path file, String sourceUrl) {
    HttpRequest.Builder request = HttpRequest.newBuilder(receiverUrl)
        .timeout(timeout)
        .header("Content-Type", "application/pdf")
        .header("X-BLOBPROC-URL", sourceUrl)
        .POST(HttpRequest.BodyPublishers.ofFile(file))
    if (token) {
        request.header("Authorization", "Bearer $token")
    }
    int attemptCount = isReceiverDown.get() ? 1 : maxAttempts
    String failure
    for (int attempt = 0; attempt < attemptCount; attempt++) {
        if (attempt > 0) {
            Thread.sleep(500L << Math.min(attempt, 6))
        }
        try {
            int status = client.send(request.build(), HttpResponse.BodyHandlers.discarding()).statusCode()
            failure = status == 202 ? null : "HTTP $status"
            if (status < 500 && status != 408 && status != 429) {
                isReceiverDown.set(false)
                return failure
            }
        } catch (IOException error) {
            failure = error.toString()
        }
    }
    isReceiverDown.set(true)
    return failure
}

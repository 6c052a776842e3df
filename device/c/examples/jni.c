/* The native side of a Kotlin `object Hushbeat` in the package `app`. Results are `hb_result`s. */
#include <jni.h>

#include "phone.h"

#define MOST_DIMENSIONS 5
#define METHOD(type, name, ...) \
    JNIEXPORT type JNICALL Java_app_Hushbeat_##name(JNIEnv *env, jobject self, __VA_ARGS__)

/* Java's modified UTF-8 differs beyond U+FFFF, so a cohort with an emoji is not found. */
METHOD(jint, open, jstring folder, jobjectArray cohort)
{
    jsize count = (*env)->GetArrayLength(env, cohort), held = 0;
    jstring strings[1 + MOST_DIMENSIONS];
    const char *texts[1 + MOST_DIMENSIONS];
    hb_result result = HB_BAD_CONFIG;
    for (; count <= MOST_DIMENSIONS && held <= count; held++) {
        strings[held] = held ? (*env)->GetObjectArrayElement(env, cohort, held - 1) : folder;
        if (!(texts[held] = (*env)->GetStringUTFChars(env, strings[held], NULL)))
            break;
    }
    if (held > count)
        result = phone_open(texts[0], texts + 1, (size_t)count);
    while (held--)
        (*env)->ReleaseStringUTFChars(env, strings[held], texts[held]);
    return result;
}

/* Fills `slot` with the question's number, the span's start and end, and its readings' bounds. */
METHOD(jint, due, jlong now, jint utc_offset, jlongArray slot)
{
    hb_slot due;
    hb_result result = hb_due(phone_device(), now, utc_offset, &due);
    if (result == HB_OK) {
        jlong fields[] = {due.question - due.plan->questions, due.start, due.end, due.readings_from,
                          due.readings_until};
        (*env)->SetLongArrayRegion(env, slot, 0, 5, fields);
    }
    return result;
}

METHOD(jint, answer, jdouble value, jdouble other)
{
    return hb_answer(phone_device(), value, other);
}

METHOD(jint, outbox, jlong now, jint index, jbyteArray report)
{
    uint8_t bytes[HB_REPORT_BYTES];
    hb_result result = hb_outbox(phone_device(), now, (unsigned)index, bytes);
    if (result == HB_OK)
        (*env)->SetByteArrayRegion(env, report, 0, sizeof bytes, (jbyte *)bytes);
    return result;
}

METHOD(jint, acknowledge, jbyteArray report)
{
    uint8_t bytes[HB_REPORT_BYTES] = {0};
    (*env)->GetByteArrayRegion(env, report, 0, sizeof bytes, (jbyte *)bytes);
    return hb_acknowledge(phone_device(), bytes);
}

JNIEXPORT jint JNICALL Java_app_Hushbeat_withdraw(JNIEnv *env, jobject self)
{
    return hb_withdraw(phone_device());
}

METHOD(jint, rejoin, jlong now, jint utc_offset)
{
    return hb_rejoin(phone_device(), now, utc_offset);
}
